package api

import (
	"context"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"os"
	"strconv"

	"github.com/paddock/paddock/internal/server/wire"
)

// formRoom is what a form may add to its files.
const formRoom = 1 << 20

// formPart is a part of a form, whose failures to read are the client's.
type formPart struct{ *multipart.Part }

func (p formPart) Read(into []byte) (int, error) {
	n, err := p.Part.Read(into)
	return n, formError(err)
}

func formError(err error) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge || err == nil || err == io.EOF { //nolint:errorlint // one that wraps it is a form cut short
		return err
	}
	return wire.Invalid("the form cannot be read: %.200s", err.Error())
}

// path is the file's name with its directories.
func (p formPart) path() string {
	_, params, _ := mime.ParseMediaType(p.Header.Get("Content-Disposition")) // then it has no name
	return params["filename"]
}

// text reads a short field.
func (p formPart) text() (string, error) {
	const most = 4096
	data, err := io.ReadAll(io.LimitReader(p, most+1))
	if len(data) > most {
		return "", wire.Invalid("%s: is too long", p.FormName())
	}
	return string(data), err
}

// eachPart streams a multipart body.
func (r *Request) eachPart(use func(formPart) error) error {
	parts, err := r.HTTP.MultipartReader()
	if err != nil {
		return wire.Invalid("the body must be multipart/form-data")
	}
	for {
		part, err := parts.NextPart()
		if err = formError(err); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := use(formPart{part}); err != nil {
			return err
		}
	}
}

// attachment sends a file in a way that no browser would run, and closes it.
func attachment(file *os.File, name, kind string) Raw {
	return func(ctx context.Context, out http.ResponseWriter) error {
		info, err := file.Stat()
		if err != nil {
			return errors.Join(err, file.Close())
		}
		return attachmentOf(file, info.Size(), name, kind)(ctx, out)
	}
}

// attachmentOf sends only the first size bytes, of a file that may grow.
func attachmentOf(file *os.File, size int64, name, kind string) Raw {
	return func(ctx context.Context, out http.ResponseWriter) (err error) {
		defer file.Close()
		content := io.LimitReader(file, size)
		out.Header().Set("Content-Type", kind)
		out.Header().Set("Content-Length", strconv.FormatInt(size, 10))
		out.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
		out.Header().Set("Content-Security-Policy", "sandbox")
		// A body that falls short of its length tells the client of a failure.
		for err == nil && ctx.Err() == nil {
			_, err = io.CopyN(out, content, 256<<10)
		}
		return nil
	}
}
