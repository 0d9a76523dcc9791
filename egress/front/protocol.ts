// What a runtime and a front agree on, over an attested connection. A model's front speaks HTTP/1.1, which is faster.
// A tool's front speaks HTTP/2, so that every holder's long poll shares one connection, and so one hardware quote.

/** Names the holder whom a request is made for, by public key. */
export const holderHeader = 'holdfast-holder';

/** The front answers this itself: 200 while its upstream is up, 503 otherwise. */
export const readyPath = '/readyz';

/**
 * How long a model may say nothing. The first is just under the five minutes that a worker's client waits for
 * headers; once a stream has begun, the proxy's keep-alive comments satisfy that client.
 */
export const modelSilence = { beforeReplyMs: 290_000, withinReplyMs: 600_000 };

export const maxRequestBytes = 16 * 1024 * 1024;
