package throttle

import (
	"math"
	"strconv"
	"strings"

	"github.com/throttle/throttle/internal/adapt"
	"github.com/throttle/throttle/internal/limit"
	"github.com/throttle/throttle/internal/route"
)

// This file works out which of an account's separate quotas a request draws on. Until a host shows
// that it has several, there are none, and the account's own quota follows what is reported.

// unexplored labels the quotas that let one request find out where a new route belongs.
const unexplored = "(unexplored)"

// expectedScope returns the separate quota that a request is taken to draw on, or nil.
func (h *host) expectedScope(now limit.Time, account *quota, r *request) *quota {
	if scope := h.blamedScope(now, account, r); scope != nil {
		return scope
	}
	label := r.label
	if h.routes != nil {
		path := r.route()
		var learned string
		if learned, r.routed = h.routes.Find(&path); r.routed {
			label = learned
		} else if label == "" { // a profile's word yields only to what this very route has shown
			var inferred bool
			if label, inferred = h.routes.Infer(&path); !inferred {
				return h.scope(now, account, unexplored, path.Family(), r)
			}
		}
	}
	return h.labelledScope(now, account, label, r)
}

func (h *host) labelledScope(now limit.Time, account *quota, label string, r *request) *quota {
	var partition uint64
	if r.partition != "" {
		partition = route.Hash(r.partition)
	}
	if r.profile.PerRoute {
		path := r.route()
		partition += path.ID()
	}
	if label == "" && partition == 0 {
		return nil
	}
	return h.scope(now, account, label, partition, r)
}

// scope finds or adds a separate quota. It returns nil if there is no room.
func (h *host) scope(now limit.Time, account *quota, label string, partition uint64, r *request) *quota {
	if last := account.lastScope; last != nil && last.label == label && last.partition == partition && !last.evicted {
		return last
	}
	q := h.quota(now, route.Mix(account.id+partition, label)&^1, func() string {
		name := strings.TrimSpace(account.name + " " + label)
		if partition == 0 {
			return name
		}
		part := r.partition
		if r.profile.PerRoute || label == unexplored || label == blamed {
			part += route.Template(r.http.Method, r.http.URL.Path)
		}
		return name + " #" + digest(part)
	})
	if q != nil && !q.separate {
		q.separate, q.label, q.partition = true, strings.Clone(label), partition
	}
	account.lastScope = q
	return q
}

// actualScope returns the separate quota that a reply turned out to describe, or nil, and remembers
// it for the request's route.
func (h *host) actualScope(now limit.Time, account, expected *quota, r *request, reply *adapt.Reply) *quota {
	holder := account
	if expected != nil {
		holder = expected
	}
	label := h.labelOf(now, account, holder, r, reply)
	if label == holder.label {
		if h.routes != nil && label != unexplored && !r.routed {
			path := r.route()
			h.routes.Learn(&path, label)
		}
		return expected
	}

	if h.routes == nil {
		h.routes = new(route.Table)
		h.moveReports(now, account, holder, r)
	}
	path := r.route()
	h.routes.Learn(&path, label)
	if holder.label == "" || holder.label == unexplored { // its waiters may belong elsewhere too
		h.queue.Retire(&holder.Line)
	}
	return h.labelledScope(now, account, label, r)
}

// labelOf names the quota that a reply describes. The holder is the quota that it was expected to.
func (h *host) labelOf(now limit.Time, account, holder *quota, r *request, reply *adapt.Reply) string {
	stated := reply.Reading.Quotas()
	switch {
	case r.label != "" && reply.Reading.Label == "":
		return holder.label
	case reply.Reading.Label != "":
		return reply.Reading.Label
	case len(stated) == 0 && holder.label == unexplored && reply.Kind != adapt.Lost:
		return ""
	case len(stated) == 0:
		return holder.label
	case holder.label != unexplored && (holder.label != "" || h.routes == nil) && holder.describes(r, reply):
		return holder.label
	}

	unit, size := "", math.Inf(1)
	for i := range stated {
		if q := &stated[i]; q.Limit < size || q.Limit == size && q.Name.Unit < unit {
			unit, size = q.Name.Unit, q.Limit
		}
	}
	label := sizeLabel(unit, size)
	heldUnit, heldSize, held := holder.state.Smallest()
	twin := h.labelledScope(now, account, label, r)
	if held && heldUnit == unit && heldSize == size || twin != nil && !twin.describes(r, reply) {
		label += " #" + digest(route.Template(r.http.Method, r.http.URL.Path)) // as large as another, yet not it
	}
	return label
}

// sizeLabel names a quota that its provider does not.
func sizeLabel(unit string, size float64) string {
	return strings.TrimSpace(unit + " limit=" + strconv.FormatFloat(size, 'f', -1, 64))
}

func (q *quota) describes(r *request, reply *adapt.Reply) bool {
	ok := q.state.Describes(reply, func() bool {
		this, last := route.Of("", r.http.URL.Path), route.Of("", q.lastPath)
		return this.ID() == last.ID()
	})
	if ok {
		q.lastPath = r.http.URL.Path
	}
	return ok
}

// moveReports gives what was taken for a host's only quota a separate one of its own.
func (h *host) moveReports(now limit.Time, account, from *quota, r *request) {
	unit, size, ok := from.state.Smallest()
	if !ok || from.label != "" {
		return
	}
	label := sizeLabel(unit, size)
	if to := h.labelledScope(now, account, label, r); to != nil {
		from.state.HandOver(&to.state)
		to.lastPath = from.lastPath
		path := route.Of("", from.lastPath)
		h.routes.Learn(&path, label)
	}
}
