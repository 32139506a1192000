package profile

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"net/http"
	"slices"
	"strings"
)

// AWS counts each DynamoDB table and each Bedrock model apart. It recognises the error codes by
// which AWS services mark a throttle, whatever their status, and does not wait for a daily quota.
var AWS = &Profile{
	Partition: awsResource,
	Separate:  true,
	Peek: func(req *http.Request, resp *http.Response) bool {
		return resp.StatusCode == http.StatusServiceUnavailable || awsDailyQuota.peek(req, resp)
	},
	Judge: func(req *http.Request, resp *http.Response, body []byte) Verdict {
		if resp.StatusCode < http.StatusBadRequest || isAWSCustomer(req) || !isAWSThrottle(resp, body) {
			return Verdict{}
		}
		return cmp.Or(awsDailyQuota.judge(req, resp, body), throttle)
	},
}

var awsDailyQuota = signs{
	{status: anyRefusal, text: true, has: []string{" per day", "daily message quota"}, means: final},
}

func awsResource(req *http.Request) string {
	if strings.HasPrefix(req.Header.Get("X-Amz-Target"), "DynamoDB_") {
		return BodyField(req, "TableName")
	}
	if strings.HasPrefix(req.URL.Host, "bedrock") && strings.HasPrefix(req.URL.Path, "/model/") {
		model, _, _ := strings.CutLast(req.URL.Path, "/") // its ARN has slashes in it
		return model
	}
	return ""
}

// isAWSCustomer reports whether a customer's program answers, behind a name that AWS gave it. It
// may pass on a throttle that it met halfway through a write.
func isAWSCustomer(req *http.Request) bool {
	for label := range strings.SplitSeq(strings.ToLower(req.URL.Hostname()), ".") {
		switch label {
		case "execute-api", "appsync-api", "elb", "compute", "compute-1":
			return true
		}
	}
	return false
}

// awsThrottles leaves out LimitExceededException and TransactionInProgressException, which AWS's
// SDK also lists: the first often means a cap on resources, and the second a write that is running.
var awsThrottles = []string{
	"BandwidthLimitExceeded", "EC2ThrottledException", "PriorRequestNotComplete",
	"ProvisionedThroughputExceededException", "RequestLimitExceeded", "RequestThrottled",
	"RequestThrottledException", "SlowDown", "ThrottledException", "Throttling", "ThrottlingException",
	"TooManyRequestsException",
}

// isAWSThrottle looks for the code in each of AWS's protocols.
func isAWSThrottle(resp *http.Response, body []byte) bool {
	var inXML struct {
		S3    string `xml:"Code"`
		Query string `xml:"Error>Code"`
		EC2   string `xml:"Errors>Error>Code"`
	}
	_ = xml.Unmarshal(body, &inXML) // a body that is not XML has no code there
	tree := parseJSON(body)
	codes := slices.Concat(
		resp.Header["X-Amzn-Errortype"], resp.Header["X-Amzn-Query-Error"],
		valuesAt(tree, "__type"), valuesAt(tree, "code"), valuesAt(tree, "Code"),
		[]string{inXML.S3, inXML.Query, inXML.EC2},
	)
	return slices.ContainsFunc(codes, func(code string) bool {
		if end := strings.IndexAny(code, ":;"); end >= 0 { // a URL or the party at fault may follow
			code = code[:end]
		}
		code = code[strings.LastIndexByte(code, '#')+1:] // a namespace may come first
		return slices.Contains(awsThrottles, code) || code == "LimitExceededException" && bytes.Contains(body, []byte("Rate exceeded"))
	})
}
