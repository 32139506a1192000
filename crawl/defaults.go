package crawl

import "time"

// orDefault returns a setting, or its default if the setting is not positive.
func orDefault[T int | time.Duration](setting, fallback T) T {
	if setting > 0 {
		return setting
	}
	return fallback
}
