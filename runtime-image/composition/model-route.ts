/** Only the path matters: the request goes to the gateway's socket, and the name can resolve nowhere. */
export const modelUrl = 'http://gateway.invalid/v1';

/** Sessions record this alias and not the model's name, so they still open after the harness changes its model. */
export const modelSelection = { provider: 'holdfast', model: 'harness' };
