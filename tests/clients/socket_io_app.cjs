// A Socket.IO client loses its server, the daemon is killed, and another server recovers its state.
const assert = require("node:assert/strict");
const { once } = require("node:events");
const { createServer } = require("node:http");
const { createAdapter } = require("@socket.io/redis-streams-adapter");
const Redis = require("ioredis");
const { Server } = require("socket.io");
const { io: connect } = require("socket.io-client");
const { address, crashDaemon, until } = require("./harness.cjs");

async function startServer() {
  const redis = new Redis(address).on("error", (error) => console.error(error.message));
  const http = createServer().listen(0, "127.0.0.1");
  const io = new Server(http, { adapter: createAdapter(redis), connectionStateRecovery: {} });
  io.on("connection", (socket) => {
    if (socket.recovered) return;
    socket.data.name = socket.handshake.auth.name;
    socket.join("prices");
  });
  await once(http, "listening");
  return { io, redis, url: `http://127.0.0.1:${http.address().port}` };
}

function startClient(name, { url }) {
  const socket = connect(url, { auth: { name }, reconnection: false, transports: ["websocket"] });
  const client = { socket, greeted: false, prices: [] };
  socket.on("hello", () => (client.greeted = true));
  socket.on("price", (price) => client.prices.push(price));
  return client;
}

async function main() {
  const [first, second] = [await startServer(), await startServer()];
  const [roamer, witness] = [startClient("roamer", first), startClient("witness", second)];
  await until("a broadcast to reach both servers", () => {
    first.io.to("prices").emit("hello");
    return roamer.greeted && witness.greeted;
  });
  const sent = [];
  const broadcast = async (count) => {
    for (let left = count; left > 0; left--) {
      first.io.to("prices").emit("price", sent.length);
      sent.push(sent.length);
    }
    // The adapter tells no one when its writes are answered, but replies come in order.
    await first.redis.ping();
  };

  const { id } = roamer.socket;
  const left = once(first.io.sockets.sockets.get(id), "disconnect");
  roamer.socket.io.engine.close();
  await left;
  await broadcast(50);
  await crashDaemon();
  await broadcast(50);
  await until("the second server to catch up", () => witness.prices.length >= sent.length);

  roamer.socket.io.uri = second.url;
  roamer.socket.connect();
  await until("the client to connect again", () => roamer.socket.connected);
  assert.deepEqual([roamer.socket.recovered, roamer.socket.id], [true, id]);
  await broadcast(1);
  for (const { prices } of [roamer, witness]) {
    await until("the last price", () => prices.length >= sent.length);
    assert.deepEqual(prices, sent);
  }

  await until("both servers to subscribe again", async () => {
    return (await first.io.sockets.adapter.serverCount()) === 2;
  });
  const members = await first.io.in("prices").fetchSockets();
  assert.deepEqual(members.map(({ data }) => data.name).sort(), ["roamer", "witness"]);
  process.exit(0);
}

main();
