package admin

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/datastream-director/datastream/director/config"
)

// TicketLife is how long a link to the console works.
const TicketLife = 5 * time.Minute

const tokenName = "token"

// ReadToken returns the token that a director has made in a folder.
func ReadToken(folder string) (string, error) {
	path := filepath.Join(folder, tokenName)
	data, err := os.ReadFile(path)
	token := strings.TrimSpace(strings.TrimPrefix(string(data), "\uFEFF"))
	if err == nil && len(token) < config.ShortestToken {
		err = fmt.Errorf("the token in %s is too short; remove the file, and director will make another", path)
	}
	return token, err
}

// makeToken keeps a token that is there, so that a restart signs nobody out.
func (web Web) makeToken() (string, error) {
	path := filepath.Join(web.Folder, tokenName)
	if token, err := ReadToken(web.Folder); !errors.Is(err, fs.ErrNotExist) {
		_ = os.Chmod(path, 0o600) // as after a careless restore; a mounted secret cannot be changed
		return token, err
	}
	// The members of a cluster may share the folder, so the file appears whole, and the first one stands.
	draft := path + "." + rand.Text()
	defer os.Remove(draft)
	err := errors.Join(os.MkdirAll(web.Folder, 0o700), os.WriteFile(draft, []byte(rand.Text()+"\n"), 0o600))
	if err == nil {
		if err = os.Link(draft, path); err != nil && !errors.Is(err, fs.ErrExist) {
			err = os.Rename(draft, path) // some file systems have no links
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("make a token: %w; set director.token, or let director write there", err)
	}
	return ReadToken(web.Folder)
}

func (g *guard) token() (string, error) {
	if token := g.Config().Token; token != "" {
		return string(token), nil
	}
	return g.madeToken()
}

func sign(token, text string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// sessionKey is what a browser holds in place of the token. It ends when the token changes.
func sessionKey(token string) string { return sign(token, "session") }

func (g *guard) hasToken(r *http.Request) bool {
	token, err := g.token()
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return err == nil && strings.EqualFold(scheme, "Bearer") &&
		(hmac.Equal([]byte(given), []byte(token)) || hmac.Equal([]byte(given), []byte(sessionKey(token))))
}

// NewTicket returns what lets one browser in, once and soon. Unlike the token, it may stand in a link, which
// browsers keep in their history and other users can see among a process's arguments.
func NewTicket(token string) string {
	claim := strconv.FormatInt(time.Now().Add(TicketLife).Unix(), 10) + "-" + rand.Text()
	return claim + "." + sign(token, "ticket "+claim)
}

func (g *guard) redeem(token, ticket string) bool {
	claim, signature, _ := strings.Cut(ticket, ".")
	until, _, _ := strings.Cut(claim, "-")
	seconds, _ := strconv.ParseInt(until, 10, 64)
	expiry, now := time.Unix(seconds, 0), time.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, used := g.used[claim]; used || now.After(expiry) || !hmac.Equal([]byte(signature), []byte(sign(token, "ticket "+claim))) {
		return false
	}
	maps.DeleteFunc(g.used, func(_ string, expiry time.Time) bool { return now.After(expiry) })
	g.used[claim] = expiry
	return true
}

// openSession trades a ticket, or the token, for the session's key.
func (g *guard) openSession(w http.ResponseWriter, r *http.Request) {
	token, err := g.token()
	if err == nil && (g.hasToken(r) || g.redeem(token, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))) {
		reply(w, http.StatusOK, sessionKey(token))
	} else {
		reply(w, http.StatusUnauthorized, "that is not the token, or the link has been used or has expired")
	}
}
