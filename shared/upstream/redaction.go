package upstream

import (
	"strings"

	"github.com/remit-gateway/remit/shared/policy"
	"github.com/remit-gateway/remit/shared/redact"
)

type redactorKey struct {
	credential, token, redactPaths, keepPaths string
	knownFormatsOnly                          bool
}

func (c *Client) getRedactor(options redact.Options, credential, token string) *redact.Redactor {
	key := redactorKey{credential, token, strings.Join(options.RedactPaths, "\x00"), strings.Join(options.KeepPaths, "\x00"), options.KnownFormatsOnly}
	r, ok := c.redactors.Get(key)
	if !ok {
		options.Credentials = append(parts(credential), parts(token)...)
		r = redact.New(options)
		c.redactors.Add(key, r)
	}
	return r
}

// getLedgerOptions leaves out a tool's `redaction` and `keep`, which are for its results: auditors read the ledger. tool may be nil.
func getLedgerOptions(tool *policy.Tool) redact.Options {
	if tool == nil {
		return redact.Options{}
	}
	return redact.Options{RedactPaths: tool.Redact}
}

// Redactor redacts text for the ledger that no credential has touched. tool may be nil.
func (c *Client) Redactor(tool *policy.Tool) *redact.Redactor {
	return c.getRedactor(getLedgerOptions(tool), "", "")
}

// Redactor redacts the call's arguments for the ledger, and its credential too.
func (r *Request) Redactor() *redact.Redactor { return r.ledgerRedactor }

// redactBody redacts a part of the response, and counts its secrets for the Result.
func (r *Request) redactBody(data []byte) redact.Result {
	result := r.redactor.RedactBody(data)
	r.redactionCount += result.Count
	return result
}

func (r *Request) redactText(text string) string { return string(r.redactBody([]byte(text)).Data) }
