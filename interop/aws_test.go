package interop

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/time/rate"

	"github.com/throttle/throttle"
)

func awsConfig(p *provider, rt *throttle.Transport) aws.Config {
	cfg := aws.Config{Region: "us-east-1", BaseEndpoint: &p.URL, Credentials: credentials.NewStaticCredentialsProvider("KEY", "secret", "")}

	cfg.HTTPClient = &http.Client{
		Transport:     rt,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	cfg.Retryer = func() aws.Retryer {
		return retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts, o.RateLimiter = 100, ratelimit.None
			o.Retryables = []retry.IsErrorRetryable{retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
				throttled := retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool()
				return aws.BoolTernary(throttled || errors.Is(err, throttle.ErrStaleSignature))
			})}
			o.Backoff = retry.BackoffDelayerFunc(func(attempt int, err error) (time.Duration, error) {
				if held, ok := errors.AsType[*throttle.WaitError](err); ok {
					return time.Until(held.RetryAt), nil
				}
				if attempt >= 20 { // a throttle that does not clear, such as a daily quota
					return 0, err
				}
				return time.Second, nil
			})
		})
	}
	return cfg
}

// isStale fails the test if a request was signed longer ago than its service allows.
func isStale(t *testing.T, w http.ResponseWriter, r *http.Request, life time.Duration) bool {
	signed, err := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	if err == nil && time.Since(signed) <= life {
		return false
	}
	t.Errorf("a request came %v after it was signed", time.Since(signed))
	w.WriteHeader(http.StatusForbidden)
	return true
}

// dynamoDB throttles each table by itself.
func dynamoDB(t *testing.T, tables map[string]*rate.Limiter) handler {
	return func(p *provider, w http.ResponseWriter, r *http.Request) {
		body := readBody(r)
		var put struct{ TableName string }
		if err := json.Unmarshal([]byte(body), &put); err != nil {
			t.Errorf("%q: %v", body, err)
		}
		switch {
		case isStale(t, w, r, 5*time.Minute):
		case tables[put.TableName].Allow():
			p.applied[body]++
			reply(w, http.StatusOK, `{}`)
		default:
			p.reject(w, http.StatusBadRequest, `{"__type":"com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException"}`)
		}
	}
}

func putItems(t *testing.T, p *provider, rt *throttle.Transport, table string) func(int) error {
	client := dynamodb.NewFromConfig(awsConfig(p, rt))
	return func(i int) error {
		item := map[string]types.AttributeValue{"id": &types.AttributeValueMemberS{Value: fmt.Sprint(i)}}
		_, err := client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &table, Item: item})
		return err
	}
}

func s3Bucket(t *testing.T, bucket *rate.Limiter) handler {
	return func(p *provider, w http.ResponseWriter, r *http.Request) {
		body := readBody(r)
		switch {
		case isStale(t, w, r, 15*time.Minute):
		case !bucket.Allow():
			p.reject(w, http.StatusServiceUnavailable, `<Error><Code>SlowDown</Code></Error>`)
		case strings.HasSuffix(r.URL.Path, "/"+strings.TrimSpace(body)):
			p.applied[r.URL.Path]++
		}
	}
}

// putObjects makes one in fifty too long for the transport to repeat.
func putObjects(t *testing.T, p *provider, rt *throttle.Transport) func(int) error {
	client := s3.NewFromConfig(awsConfig(p, rt), func(o *s3.Options) { o.UsePathStyle = true })
	return func(i int) error {
		key, padding := fmt.Sprint(i), ""
		if i%50 == 49 {
			padding = strings.Repeat(" ", 1<<20)
		}
		_, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: new("bucket"), Key: &key, Body: strings.NewReader(key + padding)})
		return err
	}
}

// awsServices start a service that has the given limit, and return a function that writes to it.
var awsServices = map[string]func(*testing.T, func(*testing.T, handler) *provider, *rate.Limiter) (*provider, *throttle.Transport, func(int) error){
	"DynamoDB": func(t *testing.T, start func(*testing.T, handler) *provider, limit *rate.Limiter) (*provider, *throttle.Transport, func(int) error) {
		p := start(t, dynamoDB(t, map[string]*rate.Limiter{"items": limit}))
		rt := p.transport(t, "*.amazonaws.com")
		return p, rt, putItems(t, p, rt, "items")
	},
	"S3": func(t *testing.T, start func(*testing.T, handler) *provider, limit *rate.Limiter) (*provider, *throttle.Transport, func(int) error) {
		p := start(t, s3Bucket(t, limit))
		rt := p.transport(t, "*.amazonaws.com")
		return p, rt, putObjects(t, p, rt)
	},
}

func TestAWSFinishesAThrottledJob(t *testing.T) {
	t.Parallel()
	for name, service := range awsServices {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const calls = 150
			p, _, write := service(t, startProvider, rate.NewLimiter(40, 10))
			if err := runJob(calls, write); err != nil {
				t.Error(err)
			}
			p.checkAppliedOnce(t, calls)
		})
	}
}

// All calls begin at once, and the last can go only after 40 minutes.
func TestAWSSignsAgainInALongQueue(t *testing.T) {
	const calls, every = 240, 10 * time.Second
	for name, service := range awsServices {
		for source, rules := range map[string][]throttle.Rule{
			"learned": nil, "configured": {{Limits: []throttle.Limit{{N: 1, Per: every, Burst: 1}}}},
		} {
			t.Run(name+" with a limit that is "+source, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					p, rt, write := service(t, startMemoryProvider, rate.NewLimiter(rate.Every(every), 5))
					start := time.Now()
					if err := errors.Join(rt.Budget.Update(rules), runJobOn(calls, calls, write)); err != nil {
						t.Error(err)
					}
					p.checkAppliedOnce(t, calls)
					checkTook(t, start, calls*every, 1.25)
				})
			})
		}
	}
}

func TestDynamoDBTableHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls = 100
		p := startMemoryProvider(t, dynamoDB(t, map[string]*rate.Limiter{"slow": rate.NewLimiter(1, 1), "fast": rate.NewLimiter(rate.Inf, 0)}))
		rt, slow := p.transport(t, "*.amazonaws.com"), make(chan error)
		go func() { slow <- runJob(calls, putItems(t, p, rt, "slow")) }()
		time.Sleep(5 * time.Second)

		start := time.Now()
		err := runJobOn(1, calls, putItems(t, p, rt, "fast"))
		checkTook(t, start, calls*latency, 1.1)
		if err := errors.Join(err, <-slow); err != nil {
			t.Error(err)
		}
	})
}
