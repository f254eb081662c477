package generate

// About one request in ten is internal traffic or a probe: 4% by host and 6% by path.
var hosts = choices[string]{}.
	with(20, "www.example.com").
	with(10, "api.example.com").
	with(6, "example.com", "static.example.net", "shop.example.org").
	with(1, "internal.example.com", "health.example.com")

// route is a kind of request. Its path is prefix, then an id and suffix if idDigits is set.
type route struct {
	method, contentType, prefix string
	idDigits                    int
	suffix                      string
}

const (
	html     = "text/html"
	jsonType = "application/json"
)

var routes = choices[route]{}.
	with(7,
		route{"GET", html, "/", 0, ""},
		route{"GET", html, "/products/", 6, "/reviews"},
		route{"GET", jsonType, "/api/v1/users/", 8, "/profile"},
		route{"GET", "image/webp", "/images/catalog/", 10, ".webp"}).
	with(4,
		route{"GET", "application/javascript", "/assets/js/app.", 8, ".min.js"},
		route{"GET", jsonType, "/api/v1/search/suggestions", 0, ""},
		route{"POST", jsonType, "/api/checkout", 0, ""}).
	with(2,
		route{"POST", html, "/account/login", 0, ""},
		route{"PUT", jsonType, "/api/v1/carts/", 12, "/items"},
		route{"GET", "text/plain", "/healthz", 0, ""}).
	with(1,
		route{"DELETE", jsonType, "/api/v1/sessions/", 16, ""},
		route{"HEAD", "text/plain", "/robots.txt", 0, ""},
		route{"OPTIONS", "text/plain", "/api/checkout", 0, ""},
		route{"GET", "text/plain", "/metrics", 0, ""})

var statuses = choices[int]{}.
	with(74, 200).
	with(6, 304).
	with(4, 404).
	with(2, 204, 301, 302, 403).
	with(1, 206, 400, 401, 429, 500, 502, 503, 504)

var userAgents = choices[string]{}.
	with(5,
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36",
		"Mozilla/5.0 (iPhone; CPU iPhone OS 18_6 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.6 Mobile/15E148 Safari/604.1").
	with(3,
		"Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Mobile Safari/537.36",
		"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.5 Safari/605.1.15",
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36 Edg/141.0.0.0").
	with(1,
		"Mozilla/5.0 (X11; Linux x86_64; rv:143.0) Gecko/20100101 Firefox/143.0",
		"Mozilla/5.0 (compatible; ExampleBot/2.1; +https://www.example.org/bot.html)",
		"curl/8.14.1")

var (
	ipv4Networks = choices[string]{"192.0.2.", "198.51.100.", "203.0.113."}
	words        = choices[string]{"default", "primary", "standard", "edge", "managed", "custom", "staging", "production"}
	roles        = choices[string]{"admin", "billing", "dev", "ops", "support", "user"}
)
