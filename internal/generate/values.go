package generate

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/deliver-logs/deliver/internal/dataset"
)

// rule gives the values of fields whose name, in lower-case words joined by '_', matches.
type rule struct {
	name  string
	value value
}

// In each list the first match wins, and the last matches any name.
var (
	stringRules = []rule{
		{`user_?agent$`, quoted(pickFrom(userAgents))},
		{`(^|_)(ip|ips|ipv4|addr|ip_address)$`, quoted(address)},
		{`(host|hostname|domain|sni|query_name)s?$`, quoted(host)},
		{`zone_name$`, oneOf("example.com")},
		{`path$`, quoted(path)},
		{`uri$`, quoted(uri)},
		{`(url|referer|referrer)s?$`, quoted(url)},
		{`method$`, quoted(func(dst []byte, e *event) []byte { return append(dst, e.method...) })},
		{`content_type$`, quoted(contentType)},
		{`parent_ray_id$`, oneOf("00")},
		{`ray_id$`, quoted(hex(16))},
		{`emails?$`, quoted(email)},
		{`country(_code)?$`, oneOf("us", "us", "us", "de", "gb", "in", "br", "jp", "fr", "au")},
		{`city$`, oneOf("Chicago", "Berlin", "London", "Mumbai", "São Paulo", "Tokyo", "Paris", "Sydney")},
		{`region_code$`, oneOf("IL", "BE", "ENG", "MH", "SP", "13", "IDF", "NSW")},
		{`colo(_code|_name)?$`, oneOf("ORD", "FRA", "LHR", "BOM", "GRU", "NRT", "CDG", "SYD")},
		{`(latitude|longitude)$`, quoted(decimal(80))},
		{`(ssl|tls)_(protocol|version)$`, oneOf("TLSv1.3", "TLSv1.3", "TLSv1.2")},
		{`cipher$`, oneOf("AEAD-AES128-GCM-SHA256", "AEAD-CHACHA20-POLY1305-SHA256", "ECDHE-ECDSA-AES128-GCM-SHA256")},
		{`(request_protocol|http_version)$`, oneOf("HTTP/2", "HTTP/2", "HTTP/3", "HTTP/1.1")},
		{`(protocol|transport)$`, oneOf("tcp", "tcp", "udp")},
		{`scheme$`, oneOf("https", "https", "https", "http")},
		{`cache_status$`, oneOf("hit", "hit", "miss", "dynamic", "expired", "revalidated")},
		{`device_type$`, oneOf("desktop", "mobile", "mobile", "tablet")},
		{`ip_class$`, oneOf("noRecord", "noRecord", "noRecord", "searchEngine", "scan")},
		{`request_source$`, oneOf("eyeball")},
		{`score_src$`, oneOf("Machine Learning", "Machine Learning", "Heuristics", "Verified Bot")},
		{`(action|decision)s?$`, oneOf("allow", "allow", "log", "block", "challenge")},
		{`(level|severity)$`, oneOf("info", "info", "info", "debug", "warning", "error")},
		{`(status|result|outcome)s?$`, oneOf("ok", "ok", "ok", "unknown", "failed")},
		{`version$`, oneOf("1.4.2", "1.5.0", "2.0.1")},
		{`(hash|fingerprint|sha256|ja4|(^|_)ids?|uuid)$`, quoted(hex(32))},
		{``, quoted(pickFrom(words))},
	}
	intRules = []rule{
		{`(timestamp|(^|_)ts)(_ms)?$`, unixMillis},
		{`status(_code)?$`, func(dst []byte, e *event) []byte { return appendInt(dst, e.status) }},
		{`response(_body)?_bytes$`, func(dst []byte, e *event) []byte { return appendInt(dst, e.size) }},
		{`(dst|dest|destination|origin)_port$`, between(443, 443)},
		{`port$`, between(1024, 65535)},
		{`asn$`, between(64496, 64511)},
		{`score$`, between(1, 99)},
		{`colo_id$`, between(10, 600)},
		{`(bytes|size|length|_us)`, below(20_000)},
		{`(^|_)ids?$`, between(100_000, 999_999)},
		{`count$`, below(10)},
		{``, below(1000)},
	}
	objectRules = []rule{
		{`response_headers$`, object(member{"content-type", quoted(contentType)}, member{"etag", quoted(hex(12))})},
		{`headers$`, object(
			member{"accept-language", oneOf("en-US,en;q=0.9", "de-DE,de;q=0.8", "ja")},
			member{"x-request-id", quoted(hex(16))})},
		{`cookies$`, object(member{"session", quoted(hex(24))})},
		{``, object(member{"id", quoted(hex(8))}, member{"name", quoted(pickFrom(words))}, member{"count", below(100)})},
	}
)

func valueFor(f dataset.Field, isTimeField bool) value {
	switch f.Type {
	case dataset.String:
		return match(stringRules, f.Name)
	case dataset.Int:
		if isTimeField {
			return unixMillis
		}
		return match(intRules, f.Name)
	case dataset.Float:
		return decimal(10)
	case dataset.Bool:
		return func(dst []byte, e *event) []byte { return strconv.AppendBool(dst, e.rng.IntN(8) == 0) }
	case dataset.Timestamp:
		return timestamp(!isTimeField && strings.Contains(snakeCase(f.Name), "end"))
	case dataset.Object:
		return match(objectRules, f.Name)
	default:
		elem, _ := f.Type.Elem()
		return array(valueFor(dataset.Field{Name: f.Name, Type: elem}, false))
	}
}

func match(rules []rule, name string) value {
	name = snakeCase(name)
	for _, r := range rules[:len(rules)-1] {
		if regexp.MustCompile(r.name).MatchString(name) {
			return r.value
		}
	}
	return rules[len(rules)-1].value
}

// snakeCase turns ClientSSLCipher into client_ssl_cipher, and RuleIDs into rule_ids.
func snakeCase(name string) string {
	name = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z]{2})|[^A-Za-z0-9]+`).ReplaceAllString(name, "$1${3}_$2$4")
	return strings.ToLower(name)
}

func quoted(text value) value {
	return func(dst []byte, e *event) []byte { return append(text(append(dst, '"'), e), '"') }
}

func pickFrom(c choices[string]) value {
	return func(dst []byte, e *event) []byte { return append(dst, c.pick(e)...) }
}

func oneOf(texts ...string) value { return quoted(pickFrom(texts)) }

func hex(digits int) value {
	return func(dst []byte, e *event) []byte { return e.appendHex(dst, digits) }
}

func appendInt(dst []byte, n int) []byte { return strconv.AppendInt(dst, int64(n), 10) }

func between(low, high int) value {
	return func(dst []byte, e *event) []byte { return appendInt(dst, low+e.rng.IntN(high-low+1)) }
}

func below(limit int) value {
	return func(dst []byte, e *event) []byte { return appendInt(dst, e.skewed(limit)) }
}

func decimal(limit int) value {
	return func(dst []byte, e *event) []byte {
		return strconv.AppendFloat(dst, float64(100+e.rng.IntN(100*limit))/100, 'f', -1, 64)
	}
}

func timestamp(isEnd bool) value {
	return quoted(func(dst []byte, e *event) []byte {
		t := e.time
		if isEnd {
			t = t.Add(time.Duration(e.skewed(2000)) * time.Millisecond)
		}
		return t.AppendFormat(dst, time.RFC3339)
	})
}

func unixMillis(dst []byte, e *event) []byte  { return strconv.AppendInt(dst, e.time.UnixMilli(), 10) }
func host(dst []byte, e *event) []byte        { return append(dst, e.host...) }
func path(dst []byte, e *event) []byte        { return append(dst, e.path...) }
func contentType(dst []byte, e *event) []byte { return append(dst, e.contentType...) }
func url(dst []byte, e *event) []byte         { return path(host(append(dst, "https://"...), e), e) }

func uri(dst []byte, e *event) []byte {
	dst = path(dst, e)
	if e.rng.IntN(3) == 0 {
		dst = appendInt(append(dst, "?lang=en&page="...), 1+e.skewed(50))
	}
	return dst
}

func email(dst []byte, e *event) []byte {
	return append(appendInt(append(dst, roles.pick(e)...), e.skewed(1000)), "@example.com"...)
}

func address(dst []byte, e *event) []byte {
	if e.rng.IntN(10) > 0 {
		return appendInt(append(dst, ipv4Networks.pick(e)...), 1+e.rng.IntN(254))
	}
	dst = append(dst, "2001:db8"...)
	for _, colons := range []string{":", ":", "::"} {
		dst = strconv.AppendInt(append(dst, colons...), 1+e.rng.Int64N(0xffff), 16)
	}
	return dst
}

type member struct {
	key   string
	value value
}

func object(members ...member) value {
	return func(dst []byte, e *event) []byte {
		before := `{"`
		for _, m := range members {
			dst = m.value(append(append(append(dst, before...), m.key...), `":`...), e)
			before = `,"`
		}
		return append(dst, '}')
	}
}

func array(item value) value {
	return func(dst []byte, e *event) []byte {
		dst = append(dst, '[')
		for i := range e.skewed(6) {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = item(dst, e)
		}
		return append(dst, ']')
	}
}
