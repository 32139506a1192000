// Serves one route behind express-rate-limit.
// Arguments: host:port, the header mode, the limit, and the window in milliseconds.
import express from "express";
import { rateLimit } from "express-rate-limit";

const [address, mode, limit, windowMs] = process.argv.slice(2);
const [host, port] = address.split(":");
const legacy = mode === "legacy";

express()
  .use(
    rateLimit({
      limit: Number(limit),
      windowMs: Number(windowMs),
      legacyHeaders: legacy,
      standardHeaders: legacy ? false : mode,
    }),
  )
  .get("/", (_, res) => res.send("ok"))
  .listen(Number(port), host);
