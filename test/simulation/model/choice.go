package model

// choices leads a function through each way in which its open questions can be answered, one way in each call.
type choices struct {
	// taken has the answer to each question so far, and next is the one to be asked now.
	taken []bool
	next  int
}

// maybe is false in one call, and true in another.
func (c *choices) maybe() bool {
	if c.next == len(c.taken) {
		c.taken = append(c.taken, false)
	}
	c.next++
	return c.taken[c.next-1]
}

// oneOf picks from a set of outcomes.
func (c *choices) oneOf(all outcomes) outcomes {
	for _, one := range []outcomes{pass, unknown} {
		if all == one || all.may(one) && c.maybe() {
			return one
		}
		all &^= one
	}
	return fail
}

// is picks an answer, from outcomes in which pass stands for yes.
func (c *choices) is(answers outcomes) bool { return c.oneOf(answers) == pass }

// advance moves to the next way, and is false if there is none.
func (c *choices) advance() bool {
	c.next = 0
	for last := len(c.taken) - 1; last >= 0; last-- {
		if !c.taken[last] {
			c.taken = append(c.taken[:last], true)
			return true
		}
	}
	return false
}
