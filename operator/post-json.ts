import { request } from 'undici';

const TIMEOUT_MS = 15_000;

/** The error names no URL: a webhook's path is often its secret. */
export async function postJson(
  what: string,
  url: string,
  body: object,
  headers: Record<string, string> = {},
): Promise<void> {
  const response = await request(url, {
    method: 'POST',
    headers: { ...headers, 'content-type': 'application/json' },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  await response.body.dump();
  if (response.statusCode >= 300) throw new Error(`The ${what} answered ${response.statusCode}.`);
}
