package upstream

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/remit-gateway/remit/shared/jsonval"
	"github.com/remit-gateway/remit/shared/policy"
	"github.com/remit-gateway/remit/shared/problem"
	"github.com/remit-gateway/remit/shared/redact"
)

// accessToken is what one OAuth client was last given. Its lock is a channel, so that waiting for it can time out.
type accessToken struct {
	lock  chan struct{}
	value string
	renew time.Time
	// renewalCount tells a caller whether it waited for a renewal.
	renewalCount atomic.Int64
}

func tokenKey(auth *policy.Auth, secret string) string { return string(jsonval.Encode(auth)) + secret }

// getAccessToken returns a token by the client credentials grant, from memory until it nears its end.
func (r *Request) getAccessToken(ctx context.Context) (string, error) {
	c, toolkit, secret := r.client, r.call.Tool.Toolkit, r.credential
	ctx, cancel := context.WithTimeout(ctx, time.Duration(toolkit.Timeout))
	defer cancel()
	token := &accessToken{lock: make(chan struct{}, 1)}
	if earlier, ok, _ := c.tokens.PeekOrAdd(tokenKey(toolkit.Auth, secret), token); ok {
		token = earlier
	}
	var err error
	renewalCount := token.renewalCount.Load()
	select {
	case token.lock <- struct{}{}:
		defer func() { <-token.lock }()
		if !c.platform.Now().Before(token.renew) {
			err = c.renew(ctx, token, toolkit, secret)
			token.renewalCount.Add(1)
		}
		r.Waited = r.Waited || token.renewalCount.Load() != renewalCount
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		cause := problem.UpstreamCause(redact.New(redact.Options{Credentials: parts(secret)}).RedactText(err.Error()))
		return "", problem.New(problem.Unavailable, "the gateway could not get an access token for toolkit %s", toolkit.Name).Because(cause)
	}
	return token.value, nil
}

func (c *Client) renew(ctx context.Context, token *accessToken, toolkit *policy.Toolkit, secret string) error {
	auth := toolkit.Auth
	config := clientcredentials.Config{TokenURL: auth.TokenURL, ClientID: auth.ClientID, ClientSecret: secret, Scopes: auth.Scopes}
	if auth.ClientID == "" {
		config.ClientID, config.ClientSecret, _ = strings.Cut(secret, ":")
	}
	if auth.Audience != "" {
		config.EndpointParams = url.Values{"audience": {auth.Audience}}
	}
	client := &http.Client{
		Transport:     c.transport(toolkit, false),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	given, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err != nil {
		return err
	}
	life := 5 * time.Minute
	if !given.Expiry.IsZero() {
		life = time.Until(given.Expiry)
	}
	token.value, token.renew = given.AccessToken, c.platform.Now().Add(life-min(life/4, time.Minute))
	return nil
}
