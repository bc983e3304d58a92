// Serves FOLDER/v2 and FOLDER/v4, each a metadata.xml with JSON rows, and prints its port.
const http = require("node:http");
const path = require("node:path");
const MockServer = require("@sap-ux/fe-mockserver-core").default;

const services = ["v2", "v4"].map((version) => ({
  urlPath: `/${version}`,
  metadataPath: path.join(process.argv[2], version, "metadata.xml"),
  mockdataPath: path.join(process.argv[2], version),
}));
const mock = new MockServer({ services, annotations: [] });

mock.isReady.then(() => {
  const server = http.createServer((request, response) =>
    mock.getRouter()(request, response, (error) => response.writeHead(error ? 500 : 404).end()),
  );
  server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
});
