package migrate

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Secret is a file that the config needs in its secrets_dir.
type Secret struct {
	Name string `json:"name"`
	// From is where the tool's config has it.
	From Place `json:"from"`

	value string
}

// AsSecret is the form of a value that is never shown. A variable stays one, and anything else becomes a secret's file.
func AsSecret(name string) Form {
	return func(s *Setting) *Node {
		if s.expect(Text, "a single value") == nil || s.Value == "" {
			return nil
		}
		if s.Reference != "" {
			return reference(s.Reference).From(s)
		}
		if parts := variableInText.FindStringSubmatch(s.Value); parts != nil && parts[0] == s.Value && len(parts[2]) <= len(":-") {
			return String(s.Value).From(s)
		}
		return s.im.Secret(name, s.Place, s.Text()).From(s)
	}
}

// Secret returns a reference to a file that is to hold a value. If that is empty, it is the user's to find.
func (im *Import) Secret(name string, from Place, value string) *Node {
	secret := Secret{name, from, value}
	for n := 2; ; n++ {
		i := slices.IndexFunc(im.secrets, func(other Secret) bool { return other.Name == secret.Name })
		if i < 0 {
			im.secrets = append(im.secrets, secret)
		}
		if i < 0 || im.secrets[i].value == value {
			return reference("$secret{" + secret.Name + "}")
		}
		secret.Name = fmt.Sprint(name, "-", n)
	}
}

// Save writes the secret's file for its owner alone, if its value is known. It replaces no other value.
func (s Secret) Save(dir string) error {
	path := filepath.Join(dir, s.Name)
	held, err := os.ReadFile(path)
	switch {
	case s.value == "":
		return nil
	case errors.Is(err, fs.ErrNotExist):
		if err = os.MkdirAll(dir, 0o700); err == nil {
			err = os.WriteFile(path, []byte(s.value+"\n"), 0o600)
		}
	case err == nil && strings.TrimRight(string(held), "\r\n") != s.value:
		err = fmt.Errorf("%s holds another value; remove it, or name another folder", path)
	}
	return err
}

// SetURLs gives a search target its urls, each through complete. A user and a password within one get their own settings.
func (im *Import) SetURLs(target *Node, urls *Setting, complete func(written, now string) string) {
	list := Sequence().From(urls)
	for _, item := range urls.Items() {
		written, now := item.Written(), item.Text()
		if at := strings.LastIndexByte(now, '@'); at >= 0 {
			start := 0
			if scheme := strings.Index(now[:at], "://"); scheme >= 0 {
				start = scheme + len("://")
			}
			user, password, _ := strings.Cut(now[start:at], ":")
			target.Set("username", String(unescaped(user))).Set("password", im.Secret("search-password", item.Place, unescaped(password)))
			now = now[:start] + now[at+1:]
			written = now
		} else if strings.Contains(written, "@") { // in a default
			written = now
		}
		list.Append(String(complete(written, now)))
	}
	if len(urls.Items()) > 0 {
		target.Set("urls", list)
	}
}

func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// CompleteURL adds the scheme and the port that a search server's address lacks. now is written without its variables.
func CompleteURL(written, now, scheme string) string {
	_, rest, hasScheme := strings.Cut(now, "://")
	if !hasScheme {
		rest, written = now, scheme+"://"+written
	}
	host, path, hasPath := strings.Cut(rest, "/")
	switch {
	case strings.LastIndexByte(host, ':') > strings.LastIndexByte(host, ']'):
		return written
	case !hasPath:
		return written + ":9200"
	case hasScheme:
		scheme, _, _ = strings.Cut(now, "://")
	}
	return scheme + "://" + host + ":9200/" + path
}
