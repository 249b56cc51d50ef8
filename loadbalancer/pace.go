package loadbalancer

const (
	paceWindow = 8 // ticks
	// Answers have halted when this many fail to come over haltTicks. By chance, that is once in 400 times.
	haltAnswers = 6
	haltTicks   = 2
)

// pace is the watchdog's measure of an endpoint's flow of answers. Where calls take
// long but are many, a halt in that flow shows well before any one call is overdue.
type pace struct {
	perTick float32 // a moving mean
	piling  int     // ticks in a row with more calls and no answer
}

// tick takes the endpoint's load before and after a tick, and reports a halt, once.
func (p *pace) tick(before, after int64) (halted bool) {
	answered := uint64(after&^(oneAnswer-1)-before&^(oneAnswer-1)) >> (2 * countBits)
	if answered > 0 || after&countMask <= before&countMask {
		p.perTick += (float32(answered) - p.perTick) / paceWindow
		p.piling = 0
		return false
	}
	p.piling++
	if halted = p.piling >= haltTicks && float32(p.piling)*p.perTick >= haltAnswers; halted {
		p.perTick = 0
	}
	return halted
}
