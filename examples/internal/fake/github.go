package fake

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// IssuesPerPage is the size of each page of GitHub's lists.
const IssuesPerPage = 30

// NewGitHub starts a GitHub whose repositories each have that many pages of issues. It allows limit
// requests in each span, and answers any excess with a 403.
func NewGitHub(pages, limit int, span time.Duration) *Server {
	core := window{limit: limit, span: span}
	s := new(Server)
	s.start(func(req *http.Request, h http.Header) reply {
		ok := core.take(h)
		core.ends = core.ends.Truncate(time.Second) // GitHub's windows end on a whole second
		h.Set("X-RateLimit-Reset", strconv.FormatInt(core.ends.Unix(), 10))
		h.Set("X-RateLimit-Resource", "core")
		if !ok {
			return reply{status: http.StatusForbidden, body: object{"message": "API rate limit exceeded"}}
		}

		page, err := strconv.Atoi(req.FormValue("page"))
		if err != nil {
			page = 1
		}
		if page < pages {
			h.Set("Link", fmt.Sprintf(`<http://%s%s?page=%d>; rel="next"`, req.Host, req.URL.Path, page+1))
		}
		issues := make([]object, IssuesPerPage)
		for i := range issues {
			issues[i] = object{"number": (page-1)*IssuesPerPage + i + 1}
		}
		return reply{status: http.StatusOK, body: issues}
	})
	return s
}
