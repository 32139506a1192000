package main

import (
	"testing"

	"github.com/throttle/throttle/examples/internal/fake"
)

func TestEveryOrderIsPaidOnceDespiteMishaps(t *testing.T) {
	stripe := fake.NewStripe(perSecond)
	defer stripe.Close()
	if err := run(t.Output(), stripe); err != nil {
		t.Error(err)
	}
	if l := stripe.Ledger(); l.Paid != orders || l.PaidTwice != 0 || l.Locked == 0 || l.LostAnswer == 0 {
		t.Errorf("%+v, want %d orders paid once, and both mishaps", l, orders)
	}
}
