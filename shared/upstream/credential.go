package upstream

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/remit-gateway/remit/shared/policy"
	"github.com/remit-gateway/remit/shared/problem"
	"github.com/remit-gateway/remit/shared/secret"
)

type cachedSecret struct {
	value string
	until time.Time
}

func (r *Request) getSecret(ctx context.Context, name string) (string, error) {
	c := r.client
	now := c.platform.Now()
	if cached, ok := c.secrets.Load(name); ok && now.Before(cached.(cachedSecret).until) {
		return cached.(cachedSecret).value, nil
	}
	r.Waited = c.platform.SecretTTL > 0 // a store that needs no cache is local
	value, err := c.platform.Secrets.Get(ctx, name)
	if err != nil {
		return "", fmt.Errorf("secret %s: %w", name, err)
	}
	value = strings.TrimSpace(value)
	if c.platform.SecretTTL > 0 {
		c.secrets.Store(name, cachedSecret{value, now.Add(c.platform.SecretTTL)})
	}
	return value, nil
}

// forgetCredential makes the next call fetch a credential that may have been rotated or revoked.
func (r *Request) forgetCredential() {
	if toolkit := r.call.Tool.Toolkit; toolkit.Auth != nil {
		r.client.secrets.Delete(toolkit.SecretFor(r.call.Tenant))
		r.client.tokens.Remove(tokenKey(toolkit.Auth, r.credential))
	}
}

// authorize puts the toolkit's credential in the request. It returns any access token that it got with it.
func (r *Request) authorize(ctx context.Context) (token string, err error) {
	toolkit, header := r.call.Tool.Toolkit, r.header
	auth := toolkit.Auth
	if auth == nil {
		return "", nil
	}
	name := toolkit.SecretFor(r.call.Tenant)
	credential, err := r.getSecret(ctx, name)
	if err == nil && !httpguts.ValidHeaderFieldValue(credential) {
		err = fmt.Errorf("secret %s holds a line break or a control character: %w", name, secret.ErrMissing)
	}
	if errors.Is(err, secret.ErrMissing) {
		return "", problem.New(problem.Unavailable, "the credential of toolkit %s is not set, or is not usable", toolkit.Name).
			WithHint("Ask an owner to set it with `remit secret set`.").Because(err)
	}
	if err != nil {
		return "", err
	}
	r.credential = credential
	switch auth.Type {
	case policy.AuthOAuth:
		token, err = r.getAccessToken(ctx)
		header.Set("Authorization", "Bearer "+token)
	case policy.AuthBearer:
		header.Set("Authorization", "Bearer "+credential)
	case policy.AuthHeader:
		header.Set(auth.Name, credential)
	case policy.AuthBasic:
		pair := credential
		if auth.Username != "" {
			pair = auth.Username + ":" + credential
		}
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(pair)))
	}
	return token, err
}

// parts returns a credential, and what is secret in one written as
// "user:password", "key:" or "Scheme key", since an upstream may echo that alone.
func parts(credential string) []string {
	if credential == "" {
		return nil
	}
	secrets := []string{credential}
	if i := strings.IndexAny(credential, ": "); i >= 0 {
		const placeholder = 3 // as the X in key:X
		part := credential[i+1:]
		if len(part) <= placeholder {
			part = credential[:i]
		}
		secrets = append(secrets, part)
	}
	return secrets
}
