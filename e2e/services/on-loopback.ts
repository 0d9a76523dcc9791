const preload = `import { Server } from 'node:net';
const { listen } = Server.prototype;
Server.prototype.listen = function (port, ready) { return listen.call(this, port, '127.0.0.1', ready); };`;

/** Node's flags for a server that has no option for its address. A front refuses one that listens on all. */
export const onLoopback = ['--import', `data:text/javascript,${encodeURIComponent(preload)}`];
