package web

import (
	"embed"
	"html/template"
	"net/http"
)

// assets has the pages, and what `make console` builds from the directory console.
//
//go:embed assets
var assets embed.FS

var pages = template.Must(template.ParseFS(assets, "assets/*.html"))

func render[T any](w http.ResponseWriter, status int, page string, data T) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = pages.ExecuteTemplate(w, page, data) // or else the client has gone
}

func (cfg Config) addConsole(routes *http.ServeMux) {
	routes.HandleFunc("POST /login", cfg.logIn)
	routes.Handle("GET /login", http.RedirectHandler("/", http.StatusSeeOther))
	routes.HandleFunc("POST /logout", logOut)
	routes.Handle("GET /{$}", cfg.withLogin(false, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		render(w, http.StatusOK, "console.html", r.Context().Value(userKey{}))
	})))
	routes.Handle("GET /assets/console.css", http.FileServerFS(assets)) // which the form needs
	routes.Handle("GET /assets/console.js", cfg.withLogin(false, http.FileServerFS(assets)))
}
