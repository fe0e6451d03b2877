package image

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
)

// answer returns the Authorization header that meets one of the challenges.
func (c *client) answer(ctx context.Context, challenges []string) (string, error) {
	user, err := c.login()
	if err != nil {
		return "", err
	}
	basic := false
	for _, challenge := range challenges {
		scheme, rest, _ := strings.Cut(challenge, " ")
		if strings.EqualFold(scheme, "Bearer") {
			return c.token(ctx, parameters(rest), user)
		}
		basic = basic || strings.EqualFold(scheme, "Basic")
	}
	if !basic || user.password == "" {
		return "", c.notShown(http.StatusUnauthorized)
	}
	return user.basic(), nil
}

func (l login) basic() string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(l.name+":"+l.password))
}

// parameters reads a challenge's key="value" pairs, whose values may hold commas.
func parameters(s string) map[string]string {
	found := map[string]string{}
	for {
		key, rest, ok := strings.Cut(strings.TrimLeft(s, ", "), "=")
		if !ok {
			return found
		}
		end := ","
		if rest, ok = strings.CutPrefix(strings.TrimSpace(rest), `"`); ok {
			end = `"`
		}
		found[strings.ToLower(strings.TrimSpace(key))], s, _ = strings.Cut(rest, end)
	}
}

// token asks for the right to pull this repository, whatever scope the challenge names.
func (c *client) token(ctx context.Context, challenge map[string]string, user login) (string, error) {
	realm, err := url.Parse(challenge["realm"])
	if err != nil {
		return "", errors.New("the registry names no place to log in")
	}
	if err := c.checkURL(realm); err != nil {
		return "", err
	}
	form := realm.Query()
	form.Set("scope", "repository:"+c.ref.repository+":pull")
	if service := challenge["service"]; service != "" {
		form.Set("service", service)
	}
	method, body := http.MethodGet, ""
	if user.refreshToken == "" {
		realm.RawQuery = form.Encode()
	} else {
		form.Set("grant_type", "refresh_token")
		form.Set("refresh_token", user.refreshToken)
		form.Set("client_id", "paddock")
		method, body = http.MethodPost, form.Encode()
	}
	request, err := http.NewRequestWithContext(ctx, method, realm.String(), strings.NewReader(body))
	if err != nil {
		return "", err
	}
	if method == http.MethodPost {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	} else if user.password != "" {
		request.Header.Set("Authorization", user.basic())
	}
	response, err := c.do(request)
	if err != nil {
		return "", err
	}
	if response.StatusCode != http.StatusOK {
		return "", c.refusal(response)
	}
	defer response.Body.Close()
	data, err := readDocument(response.Body, "")
	if err != nil {
		return "", err
	}
	var granted struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
	}
	if json.Unmarshal(data, &granted) != nil || granted.Token+granted.AccessToken == "" {
		return "", errors.New("the registry's login gave no token")
	}
	return "Bearer " + cmp.Or(granted.Token, granted.AccessToken), nil
}
