package review

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"time"
)

const mostGuidance = 16 << 10

// Config is the [review] section of the server's configuration.
type Config struct {
	// Model judges. If it is empty, a session's own model does.
	Model string `toml:"model"`
	// Timeout bounds each of the three tries, such as "90s".
	Timeout string `toml:"timeout"`
	// Deny holds regular expressions. A request that one matches is denied, and no model is asked.
	Deny []string `toml:"deny"`
	// Guidance joins the reviewer's instructions.
	Guidance string `toml:"guidance"`
}

// Check says what is wrong with the section, apart from its model.
func (c Config) Check() error {
	_, err := New(c, nil)
	return err
}

// New returns a reviewer that asks these models.
func New(config Config, models Models) (r *Reviewer, err error) {
	r = &Reviewer{config: config, models: models, pause: time.Second / 2}
	if r.timeout, err = time.ParseDuration(cmp.Or(config.Timeout, "90s")); err != nil || r.timeout <= 0 {
		return nil, errors.New(`review.timeout: must be a time such as "90s"`)
	}
	if len(config.Guidance) > mostGuidance {
		return nil, fmt.Errorf("review.guidance: may have at most %d KiB", mostGuidance>>10)
	}
	for i, pattern := range config.Deny {
		compiled, err := regexp.Compile(pattern)
		if err != nil {
			return nil, fmt.Errorf("review.deny[%d]: %w", i, err)
		}
		r.deny = append(r.deny, compiled)
	}
	return r, nil
}
