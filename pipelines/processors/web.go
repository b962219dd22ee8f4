package processors

import (
	"errors"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
)

func declareURLDecode() Declaration {
	return rewriter(urlDecode, Declaration{
		Name:    "urldecode",
		Summary: "Decodes `%XX` and `+` in text, or in each text of an array.",
		Example: Example{`{ field: q }`, `{"q":"caf%C3%A9+table"}`, `{"q":"café table"}`},
	})
}

func urlDecode(_ *document.Arena, text string) (string, error) {
	decoded, err := url.QueryUnescape(text)
	if err != nil {
		return "", errors.New("has a % without two hex digits; correct it at the source, or add on_failure")
	}
	return validText(decoded), nil
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

type uriPartsSettings struct {
	fieldSettings
	TargetField        string `json:"target_field" default:"url" doc:"Where the parts go."`
	KeepOriginal       bool   `json:"keep_original" default:"true" doc:"Add the whole text as the part named original."`
	RemoveIfSuccessful bool   `json:"remove_if_successful" doc:"Remove the field afterwards."`
}

func declareURIParts() Declaration {
	return editor(uriPartsSettings.build, Declaration{
		Name:    "uri_parts",
		Summary: "Takes a URI apart: `scheme`, `domain`, `port`, `path`, `extension`, `query`, `fragment`, `user_info`, `username` and `password`.",
		Example: Example{
			`{ field: url, keep_original: false }`,
			`{"url":"https://example.com:8443/a/b.png?w=2#top"}`,
			`{"url":{"scheme":"https","domain":"example.com","port":8443,"path":"/a/b.png","extension":"png","query":"w=2","fragment":"top"}}`,
		},
		Differences: []string{"A part that the URI lacks is left out, never null.", "What counts as a URI is decided by Go's parser."},
	})
}

func (s uriPartsSettings) build(b *builder) edit {
	var source item.Field
	target, remove := b.target("target_field", s.TargetField), s.RemoveIfSuccessful && s.Field != s.TargetField && isField(s.Field)
	if remove {
		source = b.target("field", s.Field)
	}
	return s.readText(b, func(it *item.Item, text string) error {
		uri, err := url.Parse(text)
		if err != nil {
			return inField(s.Field, errors.New("is not a URI; correct it at the source, or add on_failure"))
		}
		parts := uriParts(it.Arena(), uri)
		if s.KeepOriginal {
			parts.Put("original", document.Text(text))
		}
		if remove {
			return move(it, source, target, parts)
		}
		return target.Set(it, parts)
	})
}

func uriParts(arena *document.Arena, uri *url.URL) value {
	parts := arena.Object()
	put := func(name, text string) {
		if text != "" {
			parts.Put(name, document.Text(validText(text)))
		}
	}
	put("scheme", uri.Scheme)
	put("domain", strings.TrimSuffix(uri.Host, ":"+uri.Port()))
	if port, err := strconv.ParseInt(uri.Port(), 10, 32); err == nil {
		parts.Put("port", document.Int(port))
	}
	if uri.Opaque == "" {
		parts.Put("path", document.Text(validText(uri.Path)))
	}
	put("extension", strings.TrimPrefix(path.Ext(uri.Path), "."))
	query, err := url.PathUnescape(uri.RawQuery)
	if err != nil {
		query = uri.RawQuery
	}
	put("query", query)
	put("fragment", uri.Fragment)
	if password, ok := uri.User.Password(); ok {
		put("user_info", uri.User.Username()+":"+password)
		put("username", uri.User.Username())
		put("password", password)
	} else {
		put("user_info", uri.User.Username())
	}
	return parts
}

func declareHTMLStrip() Declaration {
	inline := strings.Fields(`a abbr acronym b basefont bdo big cite code dfn em font i img input kbd label q s samp
		select small span strike strong sub sup textarea tt u var`)
	return rewriter(func(arena *document.Arena, text string) (string, error) { return stripHTML(arena, text, inline) }, Declaration{
		Name:        "html_strip",
		Summary:     "Removes tags, comments, scripts and styles, and decodes entities. A tag that is not inline becomes a line end. Text without both `<` and `>` stays as it is.",
		Example:     Example{`{ field: body }`, `{"body":"<p>Tea &amp; <b>cake</b></p>"}`, `{"body":"\nTea & cake\n"}`},
		Differences: []string{"Broken markup, entities and line ends are read as a browser reads them."},
	})
}

func stripHTML(arena *document.Arena, text string, inline []string) (string, error) {
	if !strings.Contains(text, "<") || !strings.Contains(text, ">") {
		return text, nil
	}
	tokens := html.NewTokenizer(strings.NewReader(strings.ReplaceAll(text, "&nbsp;", " ")))
	tokens.AllowCDATA(true)
	out, inCode := arena.Scratch(), false
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		switch kind {
		case html.TextToken:
			if !inCode {
				out = append(out, tokens.Text()...)
			}
		case html.StartTagToken, html.EndTagToken, html.SelfClosingTagToken:
			name, _ := tokens.TagName()
			if inCode = kind == html.StartTagToken && (string(name) == "script" || string(name) == "style"); inCode {
				continue
			}
			if tokens.NextIsNotRawText(); !slices.Contains(inline, string(name)) {
				out = append(out, '\n')
			}
		}
	}
	return arena.Keep(out), nil
}
