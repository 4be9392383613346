//! Progress bars, event logs and web pages for the rdd engine.
