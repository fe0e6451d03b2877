package scaffold

import (
	"fmt"
	"testing"
)

func TestComposePorts(t *testing.T) {
	for ports, want := range map[string]string{
		`["5432:5432", 80, '127.0.0.1:81:80/tcp', "53:53/udp"]`:                "[{5432 db} {81 db}] []",
		"\n    - 1-2:1-2 # two\n    - '[::1]:3:3'\n    - 127.0.0.1::4":         "[{1 db} {2 db} {3 db}] []",
		"\n      - target: 80\n        published: \"8\"\n      - target: 9":    "[{8 db}] []",
		"[\n      {target: 1, published: 2},\n      '3:3',\n    ]":             "[{2 db} {3 db}] []",
		"\n      - ${A:-${B-7}}:1\n      - {target: 1, published: '${C:-8}' }": "[{7 db} {8 db}] []",
		"\n      - ${PORT}:1\n      - 2:2":                                     "[{2 db}] [db]",
		"['1-60000:1-60000']":                                                  "[] [db]",
		"*shared":                                                              "[] [db]",
	} {
		doc := "---\nx:\n  y:\n    ports: ['9:9']\nservices:\n  db:\n    ports: " + ports + "\n    environment:\n      ports: ['9:9']\n"
		if got, unread := scanCompose(doc); fmt.Sprint(got, unread) != want {
			t.Errorf("%s gave %v %v, want %s", ports, got, unread, want)
		}
	}
}
