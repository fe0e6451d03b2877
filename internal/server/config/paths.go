package config

import "reflect"

// Paths lists the file itself and every path in it. No session may see any of them.
func (c *Config) Paths() []string {
	return appendPaths(nil, reflect.ValueOf(struct {
		File, Objects Path
		Config
	}{Path(c.file), Path(c.Storage.Objects().Directory()), *c}))
}

func appendPaths(paths []string, value reflect.Value) []string {
	switch value.Kind() {
	case reflect.String:
		if value.Type() == reflect.TypeFor[Path]() && value.String() != "" {
			paths = append(paths, value.String())
		}
	case reflect.Struct:
		for _, part := range value.Fields() {
			paths = appendPaths(paths, part)
		}
	case reflect.Map, reflect.Slice:
		for _, part := range value.Seq2() {
			paths = appendPaths(paths, part)
		}
	}
	return paths
}
