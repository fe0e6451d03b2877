package model

import "slices"

// Info describes a model.
type Info struct {
	ID string
	// Context is how many tokens a request and its reply may have together, and MostOutput how many a reply may.
	Context, MostOutput int64
	// Efforts are those that it takes. UsualEffort is "" where the provider chooses.
	Efforts     []string
	UsualEffort string

	price *price
	// limited is set if MostOutput is known rather than assumed.
	limited bool
	traits  trait
}

// trait is something that a Claude model takes.
type trait int

const (
	takesEffort    trait = 1 << iota
	adaptive             // it chooses how long to think, where others take a budget
	systemMessages       // in the middle of a conversation
	boundThinking        // its thinking holds only while nothing before it changes

	since46 = takesEffort | adaptive
	since48 = since46 | systemMessages
	newest  = since48 | boundThinking
)

var efforts = []string{"low", "medium", "high", "xhigh", "max"}

func claude(id string, traits trait, effort string, price *price) Info {
	info := Info{ID: id, Context: 1_000_000, MostOutput: 128_000, Efforts: efforts, UsualEffort: effort, price: price, limited: true, traits: traits}
	if traits&adaptive == 0 {
		info.Context, info.MostOutput, info.Efforts = 200_000, 64_000, efforts[:3]
	}
	return info
}

func (i Info) withoutXhigh() Info {
	i.Efforts = slices.Concat(efforts[:3], efforts[4:])
	return i
}

// catalog follows https://platform.claude.com/docs/en/about-claude/pricing and each model's page.
var catalog = []Info{
	claude("claude-fable-5-1", newest, "high", perMillion(10, 50, 0.25, 12.5)),
	claude("claude-fable-5", since48, "high", perMillion(10, 50, 1, 12.5)),
	claude("claude-opus-5-5", newest, "medium", perMillion(4, 20, 0.2, 5)),
	claude("claude-opus-5", since48, "high", perMillion(5, 25, 0.5, 6.25)),
	claude("claude-opus-4-8", since48, "high", perMillion(5, 25, 0.5, 6.25)),
	claude("claude-opus-4-7", since46, "high", perMillion(5, 25, 0.5, 6.25)),
	claude("claude-opus-4-6", since46, "high", perMillion(5, 25, 0.5, 6.25)).withoutXhigh(),
	claude("claude-opus-4-5", takesEffort, "high", perMillion(5, 25, 0.5, 6.25)),
	claude("claude-opus-4-5-20251101", takesEffort, "high", perMillion(5, 25, 0.5, 6.25)),
	claude("claude-sonnet-5-5", newest, "high", perMillion(2, 10, 0.2, 2.5)),
	claude("claude-sonnet-5", since46, "high", perMillion(2, 10, 0.2, 2.5)),
	claude("claude-sonnet-4-6", since46, "high", perMillion(3, 15, 0.3, 3.75)).withoutXhigh(),
	claude("claude-sonnet-4-5", 0, "high", perMillion(3, 15, 0.3, 3.75)),
	claude("claude-sonnet-4-5-20250929", 0, "high", perMillion(3, 15, 0.3, 3.75)),
	claude("claude-haiku-5-5", newest, "medium", perMillion(0.1, 0.5, 0.01, 0.125).above(100_000, perMillion(0.5, 2.5, 0.05, 0.625))),
	claude("claude-haiku-4-5", 0, "high", perMillion(1, 5, 0.1, 1.25)),
	claude("claude-haiku-4-5-20251001", 0, "high", perMillion(1, 5, 0.1, 1.25)),
}
