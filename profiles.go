package throttle

import (
	"fmt"
	"sync"

	"github.com/throttle/throttle/internal/hostname"
	"github.com/throttle/throttle/profile"
)

func indexProfiles(profiles map[string]*profile.Profile) (hostname.Index[*profile.Profile], error) {
	index := hostname.Index[*profile.Profile]{}
	for host, p := range profiles {
		pattern, err := hostname.Pattern(host)
		if err != nil {
			return nil, fmt.Errorf("throttle: Profiles[%q]: %w", host, err)
		}
		index.Add(pattern, p)
	}
	return index, nil
}

var builtinProfiles = sync.OnceValue(func() hostname.Index[*profile.Profile] {
	index := hostname.Index[*profile.Profile]{}
	for pattern, p := range profile.Builtin() {
		index.Add(pattern, p)
	}
	return index
})

var noProfile profile.Profile

// profileFor never returns nil.
func (b *Budget) profileFor(host string) *profile.Profile {
	found := b.profiles.Match(host)
	if len(found) == 0 {
		found = builtinProfiles().Match(host)
	}
	if len(found) == 0 || found[0] == nil {
		return &noProfile
	}
	return found[0]
}
