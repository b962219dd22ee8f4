package config

import (
	"regexp"
	"strings"

	"github.com/datastream-director/datastream/plugins/settings"
)

var (
	// uriPassword goes up to the last @, since people forget to escape. Only in a whole value does it pass spaces.
	uriPassword = regexp.MustCompile(`(^\s*[\w+]+://[^:/]*:)(.+)@|(://[^:/\s]*:)(\S+)@`)
	// uriOption finds such as tlsCertificateKeyFilePassword=x and authMechanismProperties=AWS_SESSION_TOKEN:x.
	uriOption = regexp.MustCompile(`(?i)([?&;][\w=:,%]*(?:password|token|secret)(?:=|:|%3A))([^&\s]+)`)
)

// secretsIn returns the parts of a setting's value that are secret.
func secretsIn(value string, schema *settings.Schema) []string {
	if value != "" && schema.Format == settings.FormatSecret || strings.Contains(value, "PRIVATE KEY-----") {
		return []string{value}
	}
	return uriSecrets(value)
}

func uriSecrets(text string) (secrets []string) {
	if !strings.Contains(text, "://") {
		return nil
	}
	for _, match := range uriOption.FindAllStringSubmatch(text, -1) {
		secrets = append(secrets, match[2])
	}
	for _, match := range uriPassword.FindAllStringSubmatch(uriOption.ReplaceAllString(text, "$1"), -1) {
		password := match[2] + match[4]
		secrets = append(secrets, password)
		if start, _, found := strings.Cut(password, "@"); found && start != "" { // the last @ may be an option's
			secrets = append(secrets, start)
		}
	}
	return secrets
}

// maskURIs also masks the secrets that are too short for a Redactor.
func maskURIs(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return uriPassword.ReplaceAllString(uriOption.ReplaceAllString(text, "${1}"+settings.Mask), "${1}${3}"+settings.Mask+"@")
}

const secretName = `(?i)(pas+w|pass|pwd|secret|token|key|salt|auth|cookie|header)\w*["']?\s*`

var (
	secretKey = regexp.MustCompile(secretName + `:`)
	// looksSecret finds a value after such a name, a password in an address, and a line of PEM.
	looksSecret    = regexp.MustCompile(secretName + `[:=]\s*["']?[^\s"',}\]]|:[^\s/][^/]*@|://[^:/]*:[^@].*@|^\s*[a-z0-9+/]{40}`)
	plainReference = regexp.MustCompile(`\$(secret|file)?\{[^:{}]*\}`)
)

// showable returns the lines of a file, with nothing for each that may hold a secret. It goes by their looks, since
// a misspelled key or a fault of syntax keeps a secret from being known as one.
func showable(lines []string) []string {
	const longest = 4096
	shown, keyIndent := make([]string, len(lines)), -1
	for i, line := range lines {
		indent := len(line) - len(strings.TrimLeft(line, " \t-"))
		if keyIndent >= 0 && (indent > keyIndent || indent == len(line)) || len(line) > longest {
			continue
		}
		if keyIndent = -1; secretKey.MatchString(line) {
			keyIndent = indent
		}
		if !looksSecret.MatchString(plainReference.ReplaceAllString(line, "")) {
			shown[i] = line
		}
	}
	return shown
}
