package main

import "testing"

func TestThrottleFinishesWithNoRejection(t *testing.T) {
	plain, throttled := compare(t.Output())
	if throttled.succeeded != calls || throttled.sent != calls || throttled.rejected != 0 {
		t.Errorf("with throttle: %+v, want %d calls sent once each", throttled, calls)
	}
	if plain.sent != plain.succeeded+plain.rejected {
		t.Errorf("with plain retries: %+v, which does not add up", plain)
	}
}
