// Loaded before a reference server: it listens on a free loopback port, and prints the port.
const { Server } = require("node:net");

const listen = Server.prototype.listen;
Server.prototype.listen = function (_, ready) {
  this.once("listening", () => console.log(this.address().port));
  return listen.call(this, 0, "127.0.0.1", ready);
};
