package migrate

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// TrustStore points a component's tls block at the PEM form of a Java trust store, if that has been made. Otherwise
// it gives the command that makes it.
func TrustStore(tls *Node, store *Setting, path string) {
	if pem, made := pemBeside(path); made {
		tls.Set("ca_name", String(pem).From(store))
	} else {
		store.Gap("is a Java trust store, and director reads PEM; run  keytool -list -rfc -keystore %s > %s  and import again", shellWord(path), shellWord(pem))
	}
}

// KeyStore is TrustStore for a client's certificate and key.
func KeyStore(tls *Node, store *Setting, path string) {
	pem, made := pemBeside(path)
	if made {
		tls.Set("cert_name", String(pem).From(store)).Set("key_name", String(pem))
		return
	}
	first, bundle := "", path
	if ext := strings.ToLower(filepath.Ext(path)); ext != ".p12" && ext != ".pfx" {
		bundle += ".p12"
		first = "keytool -importkeystore -srckeystore " + shellWord(path) + " -deststoretype PKCS12 -destkeystore " + shellWord(bundle) + " && "
	}
	store.Gap("is a Java key store, and director reads PEM; run  %sopenssl pkcs12 -nodes -in %s -out %s  and import again", first, shellWord(bundle), shellWord(pem))
}

func pemBeside(path string) (pem string, made bool) {
	info, err := os.Stat(path + ".pem")
	return path + ".pem", err == nil && info.Size() > 0
}

var plainWord = regexp.MustCompile(`^[\w./][\w./-]*$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
