package files

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
)

// These tools are for a client that formats files itself. No model is told of them.
const (
	ReadBytes  = "read_bytes"
	WriteBytes = "write_bytes"
)

const bytesInPage = 4 << 20

func byteTools() []tool {
	return []tool{{
		name: ReadBytes, run: (*call).readBytes,
		parameters: func(a *arguments) []parameter {
			return []parameter{filePath(a), {name: "offset", into: &a.offset, most: unbounded}}
		},
	}, {
		name: WriteBytes, run: (*call).writeBytes,
		parameters: func(a *arguments) []parameter {
			return []parameter{filePath(a), {name: "base64", into: &a.content, required: true}, {name: "old_sha256", into: &a.digest, least: 1}}
		},
	}}
}

// readBytes returns a page. The text is the media type, if the file is an image.
func (c *call) readBytes() (Reply, error) {
	path, err := c.locate(c.path, false)
	if err != nil {
		return Reply{}, err
	}
	file, err := c.open(path)
	if err != nil {
		return Reply{}, c.explain(err, path, false)
	}
	defer file.Close()
	data, err := io.ReadAll(io.NewSectionReader(file, int64(c.offset), bytesInPage+1))
	reply := Reply{Data: data}
	if len(data) > bytesInPage {
		reply.Data, reply.NextOffset = data[:bytesInPage], int64(c.offset)+bytesInPage
	}
	if c.offset == 0 {
		reply.Text = imageType(data)
	}
	return reply, c.explain(err, path, false)
}

// writeBytes is write. Given a digest, it replaces only a file that still has that.
func (c *call) writeBytes() (Reply, error) {
	data, err := base64.StdEncoding.DecodeString(c.content)
	if err != nil {
		return Reply{}, rejected("argument \"base64\" is not base64\nuse the standard alphabet, with padding")
	}
	if c.content = string(data); c.digest == "" {
		return c.write()
	}
	path, err := c.locate(c.path, true)
	if err != nil {
		return Reply{}, err
	}
	err = c.change(path, func(file *os.File) ([]byte, error) {
		sum := sha256.New()
		if _, err := io.Copy(sum, file); err != nil {
			return nil, err
		}
		if hex.EncodeToString(sum.Sum(nil)) != c.digest {
			return nil, errors.New(c.show(path) + " was changed meanwhile, so nothing was written\nread it again")
		}
		return data, nil
	})
	return Reply{Text: fmt.Sprintf("replaced %s (%s)", c.show(path), count(len(data), "byte"))}, c.explain(err, path, true)
}
