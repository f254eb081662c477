// Package studio serves the web pages, which `make build` compiles from web/ into assets/.
// They are static, and reach the server only through its public API.
package studio

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"sync"

	"github.com/klauspost/compress/gzhttp"
)

//go:embed all:assets
var embedded embed.FS

// contentSecurityPolicy allows only the server's own files and API. Trusted Types makes
// the browser refuse to parse any string as HTML, whatever a record holds.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

var securityHeaders = map[string]string{
	"Content-Security-Policy":      contentSecurityPolicy,
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
}

// Register adds the pages to mux. They hold no data, and so need no token.
func Register(mux *http.ServeMux) {
	assets, _ := fs.Sub(embedded, "assets") // fails only for an invalid name
	register(mux, assets)
}

func register(mux *http.ServeMux, assets fs.FS) {
	mux.Handle("GET /{$}", serveFile(assets, "index.html"))
	for _, name := range []string{"main.js", "main.css", "icon.svg"} {
		mux.Handle("GET /studio/"+name, serveFile(assets, name))
	}
}

func serveFile(assets fs.FS, name string) http.Handler {
	// Weak, since the same tag goes with the compressed and the plain bytes.
	entityTag := sync.OnceValues(func() (string, error) {
		content, err := fs.ReadFile(assets, name)
		return fmt.Sprintf(`W/"%x"`, sha256.Sum256(content)), err
	})
	return gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for header, value := range securityHeaders {
			w.Header().Set(header, value)
		}
		tag, err := entityTag()
		if err != nil {
			http.Error(w, "This program was built without its web pages. `make build` includes them.", http.StatusNotFound)
			return
		}
		w.Header().Set("ETag", tag)
		w.Header().Set("Cache-Control", "no-cache")
		http.ServeFileFS(w, r, assets, name)
	}))
}
