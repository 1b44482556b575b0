// A password's hash takes a third of a CPU-second, and the tests make hundreds. Their gateways load this cheap one first.
// It is still slow enough for requests to race.
const crypto = require('node:crypto');

const { scrypt } = crypto;
crypto.scrypt = (password, salt, length, _cost, done) => setTimeout(scrypt, 20, password, salt, length, { N: 2 }, done);
