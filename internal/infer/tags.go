package infer

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/deliver-logs/deliver/internal/dataset"
)

// Past these, a tag goes on the object above, which covers all that is in it.
const (
	maxTagDepth     = 8
	maxPlacesPerKey = 200
)

// A place is a top-level key, or a path into one, and the tags proposed for it.
type place struct {
	name     string
	tags     []dataset.Tag
	children map[string]*place // by folded key
}

// Compiled on first use, since every command pays for package initialisation.
var tagPatterns = sync.OnceValue(func() (p struct {
	words, plainKey, email *regexp.Regexp
	names                  map[dataset.Tag]*regexp.Regexp
},
) {
	p.words = regexp.MustCompile(`[A-Z]+[a-z0-9]*|[a-z0-9]+`)
	p.plainKey = regexp.MustCompile(`^[A-Za-z_$@][\w$-]{0,63}$`)
	p.email = regexp.MustCompile(`^[^\s@/]+@[\w.-]+\.[A-Za-z]{2,}$`)
	// Each matches the last words of a name, in lower case with spaces between them.
	p.names = map[dataset.Tag]*regexp.Regexp{}
	for tag, ending := range map[dataset.Tag]string{
		dataset.TagIP:       `(client|source|src|dst|remote)? ?ip(s|v4|v6| ?addr| ?address| ?addresses)?|remote ?addr(ess)?|forwarded for`,
		dataset.TagEmail:    `e ?mail(s| address)?`,
		dataset.TagUser:     `user( ?id| ?uid| ?name)?|login|principal id|(first|last|full) ?name|phone( number)?`,
		dataset.TagSecret:   `passw(or)?d|secret|token|cookies?|authorization|credentials?|(api|access|private|secret) ?key`,
		dataset.TagURL:      `url|uri|referr?er|query ?string`,
		dataset.TagLocation: `city|lat(itude)?|lon(gitude)?|lng|zip( ?code)?|post(al)? ?code|geo ?hash`,
	} {
		p.names[tag] = regexp.MustCompile(`(^| )(` + ending + `)$`)
	}
	return p
})

func newPlace(name, key string) *place {
	p := &place{name: name}
	words := strings.ToLower(strings.Join(tagPatterns().words.FindAllString(key, -1), " "))
	for tag, pattern := range tagPatterns().names {
		if pattern.MatchString(words) {
			p.propose(tag)
		}
	}
	return p
}

func (p *place) propose(tag dataset.Tag) {
	if !slices.Contains(p.tags, tag) {
		p.tags = append(p.tags, tag)
	}
}

// watch proposes tags for a value at a place under k. One value of a kind is enough: a missed tag is worse than a spare one.
func (k *key) watch(at *place, value gjson.Result, depth int) {
	if value.Type == gjson.String {
		if tag, ok := tagOfText(value.Str); ok {
			at.propose(tag)
		}
	}
	if value.Type == gjson.JSON {
		isObject := value.IsObject()
		value.ForEach(func(name, child gjson.Result) bool {
			if isObject {
				k.watch(k.placeUnder(at, name.Str, depth), child, depth+1)
			} else {
				k.watch(at, child, depth)
			}
			return true
		})
	}
}

// placeUnder returns the parent itself for a key that may be data, since the specification would show it.
func (k *key) placeUnder(parent *place, name string, depth int) *place {
	folded := dataset.Fold(name)
	if child, ok := parent.children[folded]; ok {
		return child
	}
	if depth >= maxTagDepth || len(k.places) >= maxPlacesPerKey || !tagPatterns().plainKey.MatchString(name) {
		if tag, ok := tagOfText(name); ok {
			parent.propose(tag)
		}
		return parent
	}
	if parent.children == nil {
		parent.children = map[string]*place{}
	}
	child := newPlace(parent.name+"."+name, name)
	parent.children[strings.Clone(folded)], k.places = child, append(k.places, child)
	return child
}

func tagOfText(text string) (dataset.Tag, bool) {
	const longestAddress = 254
	switch {
	case strings.HasPrefix(text, "Bearer "), strings.HasPrefix(text, "eyJ") && strings.Count(text, ".") == 2:
		return dataset.TagSecret, true
	case strings.HasPrefix(text, "/") || strings.HasPrefix(text, "http"):
		return dataset.TagURL, strings.Contains(text, "?") && !strings.Contains(text, " ")
	case len(text) > longestAddress:
		return "", false
	case strings.Contains(text, "@"):
		return dataset.TagEmail, tagPatterns().email.MatchString(text)
	}
	if !strings.ContainsAny(text, ".:") {
		return "", false
	}
	_, err := netip.ParseAddr(text)
	if err != nil {
		_, err = netip.ParseAddrPort(text)
	}
	return dataset.TagIP, err == nil
}

// proposeTags tags the declared keys. An object named like a user or a secret is tagged whole.
func (s *survey) proposeTags(draft *Draft) error {
	ds, tagger := draft.Dataset, dataset.NewTagger(draft.Dataset)
	for _, f := range ds.Fields {
		if f.Type == dataset.Bool || f.Type == dataset.Timestamp {
			continue
		}
		for _, at := range s.byKey[f.Name].places {
			for _, tag := range at.tags {
				// A key with odd characters cannot lead a path.
				if tagger.Add(tag, at.name) != nil {
					if err := tagger.Add(tag, f.Name); err != nil {
						return err
					}
				}
			}
		}
	}
	if ds.Tags = tagger.Tags(); len(ds.Tags) > 0 {
		draft.notef("the tags are guesses from names and values: review them, since deliver check trusts them")
	}
	return nil
}
