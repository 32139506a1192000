// Package crawl makes a [throttle.Transport] a polite crawler. Its parts are independent:
//
//   - [Robots] keeps each site's Crawl-delay.
//   - [PerServer] shares one limit among the sites on one machine.
//   - [Total] caps the whole crawl.
//   - [Coalescer] sends identical requests that are in flight together only once.
//
// A request reserves nothing while it waits, so a slow or paused site delays no other.
//
// The package decides when a page is fetched, not whether: Allow and Disallow are left to the crawler.
package crawl
