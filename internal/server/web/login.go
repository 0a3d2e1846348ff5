package web

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/netip"
	"time"

	"hyades/internal/sql/auth"
)

const (
	cookieName = "hyades"
	cookieLife = 12 * time.Hour
	// cookiePurpose is no source's id, so that nothing else that is sealed can pass for a cookie.
	cookiePurpose = -1
)

// guarded refuses what a page of another origin asks for, apart from following a link to the console, and anything but a probe in the clear.
func guarded(next http.Handler) http.Handler {
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h, site := w.Header(), r.Header.Get("Sec-Fetch-Site")
		h.Set("Content-Security-Policy", "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'; form-action 'self'; base-uri 'none'")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")
		switch client, _ := netip.ParseAddrPort(r.RemoteAddr); {
		case r.URL.Path == "/healthz" || r.URL.Path == "/readyz":
			next.ServeHTTP(w, r)
		case r.TLS == nil && !client.Addr().IsLoopback():
			http.Error(w, "use https:// on this port: a password may not cross the network in the clear", http.StatusForbidden)
		case (site == "cross-site" || site == "same-site") && (r.URL.Path != "/" || r.Header.Get("Sec-Fetch-Dest") != "document"):
			http.Error(w, "a page of another origin may not ask for this", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	}))
}

// loginCookie is what a cookie holds.
type loginCookie struct {
	User, Stamp string
	Until       time.Time
}

type userKey struct{}

var errNoLogin = errors.New("a user name and password are needed")

func (cfg Config) identify(r *http.Request) (user string, err error) {
	if user, password, given := r.BasicAuth(); given {
		return user, cfg.Sessions.CheckPassword(r.RemoteAddr, user, password)
	}
	for _, cookie := range r.CookiesNamed(cookieName) {
		var p loginCookie
		sealed, _ := base64.RawURLEncoding.DecodeString(cookie.Value) // or else it does not open
		if plain, err := cfg.Sealer.Open(cookiePurpose, sealed); err == nil && json.Unmarshal(plain, &p) == nil && time.Now().Before(p.Until) {
			if stamp, _ := cfg.Sessions.Stamp(p.User); stamp != "" && stamp == p.Stamp {
				return p.User, nil
			}
		}
	}
	return "", errNoLogin
}

func (cfg Config) withLogin(privileged bool, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, err := cfg.identify(r)
		if err != nil {
			refuseLogin(w, r, err)
		} else if _, superuser := cfg.Sessions.Stamp(user); privileged && !superuser {
			http.Error(w, "only a superuser may see this", http.StatusForbidden)
		} else {
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), userKey{}, user)))
		}
	})
}

// refuseLogin shows a browser the form, and not its own dialog.
func refuseLogin(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusUnauthorized
	if errors.Is(err, auth.ErrThrottled) {
		status = http.StatusTooManyRequests
	}
	switch r.Header.Get("Sec-Fetch-Dest") {
	case "document":
		if errors.Is(err, errNoLogin) {
			err = nil
		}
		render(w, status, "login.html", err)
		return
	case "":
		w.Header().Set("WWW-Authenticate", `Basic realm="hyades", charset="UTF-8"`)
	}
	http.Error(w, err.Error(), status)
}

func (cfg Config) logIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 16<<10)
	p := loginCookie{User: r.PostFormValue("user"), Until: time.Now().Add(cookieLife)}
	p.Stamp, _ = cfg.Sessions.Stamp(p.User)
	if err := cfg.Sessions.CheckPassword(r.RemoteAddr, p.User, r.PostFormValue("password")); err != nil {
		refuseLogin(w, r, err)
		return
	}
	plain, _ := json.Marshal(p) // it is plain data
	setCookie(w, r, base64.RawURLEncoding.EncodeToString(cfg.Sealer.Seal(cookiePurpose, plain)))
}

func logOut(w http.ResponseWriter, r *http.Request) { setCookie(w, r, "") }

func setCookie(w http.ResponseWriter, r *http.Request, value string) {
	//nolint:gosec // without TLS it is on loopback
	cookie := &http.Cookie{Name: cookieName, Value: value, Path: "/", HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode}
	if value == "" {
		cookie.MaxAge = -1 // which deletes it
	}
	http.SetCookie(w, cookie)
	http.Redirect(w, r, "/", http.StatusSeeOther)
}
