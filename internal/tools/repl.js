// @ts-check
// The repl tool. Each request is a line that holds the code as a JSON string.
// The inspector's REPL mode gives top-level await, and lets a name be declared again.
(async () => {
  const requestFD = 201, statusFD = 202;
  // The code may declare or replace any global, so the loop keeps its own.
  const { Boolean, Promise, setImmediate, JSON: { parse } } = globalThis;
  const write = process.stdout.write.bind(process.stdout);
  const { writeSync } = require("node:fs");
  const { inspect } = require("node:util");
  const { Script } = require("node:vm");
  const { Session } = require("node:inspector/promises");

  // Output must be in the pipe before the status is, and must not pile up in memory.
  for (const stream of [process.stdout, process.stderr]) Reflect.get(stream, "_handle").setBlocking(true);

  /** @type {(value: unknown, thrown: boolean) => void} */
  const show = (value, thrown) => {
    if (!thrown && value === undefined) return;
    const text = inspect(value, { depth: 4 }).replace(/\n +at .*(node:inspector|node:internal|\[eval\]).*?( \{)?$/gm, "$2");
    write(`${thrown ? "Uncaught " : ""}${text}\n`);
  };
  process.on("uncaughtException", (error) => show(error, true));

  // Node gives the inspector's code no import(), so it borrows this script's. To tell
  // the keyword from a string, a comment or a method, see if a reserved word fits there.
  /** @type {(name: string, options?: ImportCallOptions) => Promise<unknown>} */
  const load = (name, options) => import(name, options);
  Reflect.defineProperty(globalThis, "__import", { value: load });
  /** @type {(code: string) => string} */
  const withImport = (code) => code.replace(/\bimport(?=\s*\()/g, (word, at) => {
    try {
      new Script(`async () => {${code.slice(0, at)}enum${code.slice(at + word.length)}\n}`);
      return word;
    } catch {
      return "__import";
    }
  });

  const session = new Session();
  session.connect();
  Reflect.set(globalThis, "__show", show);
  const shower = (await session.post("Runtime.evaluate", { expression: "__show" })).result.objectId;
  Reflect.deleteProperty(globalThis, "__show");

  /** @type {(expression: string) => Promise<boolean>} */
  const evaluate = async (expression) => {
    const options = { replMode: true, awaitPromise: true, objectGroup: "call" };
    let { result, exceptionDetails } = await session.post("Runtime.evaluate", { expression, ...options });
    // REPL mode awaits the code, but not a promise that is its value.
    if (!exceptionDetails && result.subtype === "promise" && result.objectId) {
      ({ result, exceptionDetails } = await session.post("Runtime.awaitPromise", { promiseObjectId: result.objectId }));
    }
    const { objectId, value, unserializableValue } = exceptionDetails?.exception ?? result;
    await session.post("Runtime.callFunctionOn", {
      objectId: shower,
      functionDeclaration: "function (value, thrown) { this(value, thrown) }",
      arguments: [{ objectId, value, unserializableValue }, { value: Boolean(exceptionDetails) }],
    });
    await session.post("Runtime.releaseObjectGroup", { objectGroup: "call" });
    return !exceptionDetails;
  };

  const input = new (require("node:net").Socket)({ fd: requestFD, writable: false });
  writeSync(statusFD, "0\n");
  for await (const line of require("node:readline").createInterface({ input })) {
    let ok = false;
    try {
      ok = await evaluate(withImport(parse(line)));
      await new Promise(setImmediate); // an unhandled rejection is told with its own call
    } catch (error) {
      show(error, true);
    } finally {
      writeSync(statusFD, ok ? "0\n" : "1\n");
    }
  }
})();
