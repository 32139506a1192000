package profile

import (
	"cmp"
	"encoding/xml"
	"net/http"
	"slices"
	"strings"
)

// AWS recognises the error codes by which AWS services mark a throttle, whatever their status.
var AWS = &Profile{
	Peek: onStatus(http.StatusBadRequest, http.StatusForbidden, http.StatusServiceUnavailable),
	Judge: func(req *http.Request, resp *http.Response, body []byte) Verdict {
		if resp.StatusCode >= http.StatusBadRequest && !isAWSCustomer(req) && slices.Contains(awsThrottles, awsErrorCode(resp, body)) {
			return Verdict{Kind: Throttled}
		}
		return Verdict{}
	},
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

// awsErrorCode finds the code in whichever of AWS's protocols the service speaks.
func awsErrorCode(resp *http.Response, body []byte) string {
	inJSON := decode[struct {
		Type string `json:"__type"`
		Code string
	}](body)
	var inXML struct {
		S3    string `xml:"Code"`
		Query string `xml:"Error>Code"`
		EC2   string `xml:"Errors>Error>Code"`
	}
	_ = xml.Unmarshal(body, &inXML) // a body that is not XML has no code there

	code := cmp.Or(resp.Header.Get("X-Amzn-Errortype"), inJSON.Type, inJSON.Code, inXML.S3, inXML.Query, inXML.EC2)
	code, _, _ = strings.Cut(code, ":") // a URL may follow, and a namespace may come first
	return code[strings.LastIndexByte(code, '#')+1:]
}
