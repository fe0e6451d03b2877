package files

import (
	"bytes"
	"fmt"
)

// imageType returns the media type of a file that starts as an image does.
func imageType(start []byte) string {
	at := func(offset int, magic string) bool {
		return len(start) >= offset && bytes.HasPrefix(start[offset:], []byte(magic))
	}
	switch {
	case at(0, "\x89PNG\r\n\x1a\n"):
		return "image/png"
	case at(0, "\xff\xd8\xff"):
		return "image/jpeg"
	// Text can start with these letters too.
	case (at(0, "GIF87a") || at(0, "GIF89a")) && isBinary(start):
		return "image/gif"
	case at(0, "RIFF") && at(8, "WEBP"):
		return "image/webp"
	}
	return ""
}

func isBinary(start []byte) bool { return bytes.IndexByte(start[:min(len(start), sniffSize)], 0) >= 0 }

// textual refuses a file that cannot be taken as lines of text, given how it starts.
func (c *call) textual(path string, start []byte) error {
	encoding := "UTF-16"
	switch mark := string(start[:min(len(start), 4)]); {
	case mark == "\xff\xfe\x00\x00" || mark == "\x00\x00\xfe\xff":
		encoding = "UTF-32"
	case len(mark) >= 2 && (mark[:2] == "\xff\xfe" || mark[:2] == "\xfe\xff"):
	case isBinary(start):
		return fmt.Errorf("%s is a binary file\nuse bash, with a program such as file or od", c.show(path))
	default:
		return nil
	}
	return fmt.Errorf("%s is %s text\nconvert it in bash, with iconv -f %[2]s -t UTF-8", c.show(path), encoding)
}
