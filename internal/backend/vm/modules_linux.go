package vm

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// module is a kernel module, decompressed.
type module struct {
	name     string
	data     []byte
	optional bool
}

// missingModule is one that the kernel has neither built in nor as a file.
type missingModule struct{ name, dir string }

func (e *missingModule) Error() string {
	return fmt.Sprintf("the kernel's module %s is not in %s", text.Escape(e.name), text.Escape(e.dir))
}

// moduleSet collects modules, each after those that it depends on. It reads the modules
// themselves, because a package that has only been unpacked has no modules.dep.
type moduleSet struct {
	machine *machine
	files   map[string]string
	// present holds those that are built in or already listed.
	present map[string]bool
	list    []module
}

func (m *machine) newModuleSet() *moduleSet {
	s := &moduleSet{machine: m, files: map[string]string{}, present: map[string]bool{}}
	// The slash follows a link to the directory. Links within it, to the sources, are not followed.
	_ = filepath.WalkDir(m.kernel.modules+"/", func(path string, _ fs.DirEntry, _ error) error {
		if name, ok := moduleName(path); ok && s.files[name] == "" {
			s.files[name] = path
		}
		return nil
	})
	builtIn, _ := os.ReadFile(filepath.Join(m.kernel.modules, "modules.builtin"))
	for path := range strings.FieldsSeq(string(builtIn)) {
		name, _ := moduleName(path)
		s.present[name] = true
	}
	return s
}

func moduleName(path string) (string, bool) {
	name, suffix, _ := strings.Cut(filepath.Base(path), ".")
	return strings.ReplaceAll(name, "-", "_"), suffix == "ko" || suffix == "ko.gz" || suffix == "ko.xz" || suffix == "ko.zst"
}

// add passes over an optional module that is missing.
func (s *moduleSet) add(name string, optional bool) error {
	name = strings.ReplaceAll(name, "-", "_")
	path := s.files[name]
	switch {
	case s.present[name], path == "" && optional:
		return nil
	case path == "":
		return &missingModule{name, s.machine.kernel.modules}
	}
	if err := s.machine.trust("module", path); err != nil {
		return err
	}
	data, err := os.ReadFile(path)
	if err == nil && !strings.HasSuffix(path, ".ko") {
		data, err = s.machine.decompress(data)
	}
	var needs []string
	if err == nil {
		needs, err = dependencies(data)
	}
	if err != nil {
		return fmt.Errorf("cannot read the module %s: %w\ninstall what is missing, or set vm.kernel to another kernel", text.Escape(path), withoutPath(err))
	}
	s.present[name] = true
	for _, need := range needs {
		if need == "crc32c" {
			// Not a module but an algorithm, which is named as a soft dependency.
			err = s.add("crc32c_generic", true)
		} else {
			err = s.add(need, optional)
		}
		if err != nil {
			return err
		}
	}
	s.list = append(s.list, module{name, data, optional})
	return nil
}

func dependencies(module []byte) (names []string, err error) {
	file, err := elf.NewFile(bytes.NewReader(module))
	if err != nil || file.Section(".modinfo") == nil {
		return nil, errors.New("it is not a kernel module")
	}
	info, err := file.Section(".modinfo").Data()
	for field := range strings.SplitSeq(string(info), "\x00") {
		if list, ok := strings.CutPrefix(field, "depends="); ok && list != "" {
			names = append(names, strings.Split(list, ",")...)
		} else if strings.HasPrefix(field, "softdep=") && strings.Contains(field, "crc32c") {
			names = append(names, "crc32c")
		}
	}
	return names, err
}
