package model

import (
	"errors"
	"math"
)

// Config is the [models] section of the server's configuration.
type Config struct {
	// Allow lists the models on offer, where * stands for any text. If it is left out, all are.
	Allow *[]string `toml:"allow"`
	// AllowCommands lets a credential be a !command.
	AllowCommands bool `toml:"allow_commands"`
	// Stall is how long a provider may send nothing, such as "5m".
	Stall     string                    `toml:"stall"`
	Providers map[string]ProviderConfig `toml:"providers"`
	Catalog   map[string]CatalogConfig  `toml:"catalog"`
}

// ProviderConfig names an OpenAI-compatible endpoint, or changes a provider that is built in.
type ProviderConfig struct {
	BaseURL     string `toml:"base_url"`
	KeyVariable string `toml:"key_variable"`
	// Keyless means that the endpoint also works without a key.
	Keyless bool `toml:"keyless"`
	// API is "chat" or "responses".
	API string `toml:"api"`
}

// CatalogConfig makes a model known, or changes what is known of it.
type CatalogConfig struct {
	Context   int64        `toml:"context"`
	MaxOutput int64        `toml:"max_output"`
	Price     *PriceConfig `toml:"price"`
}

// PriceConfig is in US dollars for a million tokens.
type PriceConfig struct {
	Input      *float64 `toml:"input"`
	Output     *float64 `toml:"output"`
	CacheRead  *float64 `toml:"cache_read"`
	CacheWrite *float64 `toml:"cache_write"`
}

func (c *PriceConfig) price() (*price, error) {
	const mostDollars, usualCacheWrite = 10_000, 1.25
	if c.Input == nil || c.Output == nil {
		return nil, errors.New("needs both input and output")
	}
	dollars := [4]float64{*c.Input, *c.Output, *c.Input, *c.Input * usualCacheWrite}
	for i, given := range []*float64{c.Input, c.Output, c.CacheRead, c.CacheWrite} {
		if given == nil {
			continue
		}
		if dollars[i] = *given; math.IsNaN(*given) || *given < 0 || *given > mostDollars {
			return nil, errors.New("each must be from 0 to 10000 dollars for a million tokens")
		}
	}
	return perMillion(dollars[0], dollars[1], dollars[2], dollars[3]), nil
}
