package readable

import (
	"bytes"
	"net/url"
	"slices"
	"strings"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
)

// fromHTML takes UTF-8, and returns Markdown whose links are absolute.
func fromHTML(input []byte, address string) (string, error) {
	root, err := html.Parse(bytes.NewReader(input))
	if err != nil {
		return "", err
	}
	here, err := url.Parse(address)
	if err != nil {
		return "", err
	}
	title := ""
	for _, node := range slices.Collect(root.Descendants()) {
		switch {
		case node.Type != html.ElementNode:
		case node.Data == "title" && node.Namespace == "" && node.FirstChild != nil && title == "":
			title = "Title: " + strings.Join(strings.Fields(node.FirstChild.Data), " ") + "\n\n"
		case node.Data == "svg" || node.Data == "template":
			node.Parent.RemoveChild(node)
		default:
			here = resolveLinks(node, here)
		}
	}
	markdown, err := converter.NewConverter(converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(),
		table.NewTablePlugin(table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal), table.WithNewlineBehavior(table.NewlineBehaviorPreserve)),
	)).ConvertNode(root)
	return title + string(markdown), err
}

// resolveLinks empties those that cannot be fetched, such as a picture in base64. It returns the base for later ones.
func resolveLinks(node *html.Node, here *url.URL) *url.URL {
	for i, attribute := range node.Attr {
		if attribute.Key != "href" && attribute.Key != "src" {
			continue
		}
		to, err := here.Parse(strings.TrimSpace(attribute.Val))
		if node.Attr[i].Val = ""; err != nil || !slices.Contains([]string{"http", "https", "mailto"}, to.Scheme) {
			continue
		}
		if node.Attr[i].Val = to.String(); node.Data == "base" {
			here = to
		}
	}
	return here
}
