# Every later release must read this file the same way. Add new samples; never change this one.
version: 7
rules:
  - host: api.example.com
    limits: &standard [100/s, 5000/hour]
  - host: "*.shop.example"
    limits: *standard
    max_in_flight: 8
  - name: search
    host: api.example.com
    route: GET /search/
    by: all
    ignore_cost: true
    limits:
      - rate: 30 per 1m
        algorithm: sliding_window
      - rate: 10000/day
        algorithm: fixed_window
  - name: tenants
    by: header X-Tenant
    limits:
      rate: 5 requests every 1.5 seconds
      algorithm: token_bucket
      burst: 20
      start_empty: true
      ramp: 1m30s
  - name: regions
    by: region
    limits:
      - {rate: 2/250ms, algorithm: leaky_bucket, burst: 50}
  - {name: ips, by: ip, limits: 1/week}
  - {name: keys, by: key, max_in_flight: 1}
  - {name: users, by: user, max_in_flight: 2}
  - {name: callers, by: caller, max_in_flight: 3}
  - {name: strangers, by: anonymous, max_in_flight: 4}
end: true
