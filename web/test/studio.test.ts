import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";
import { type Destination, type DestinationKind, destinationConf, destinationKinds } from "../src/jobs/destinations";
import { adminToken, eventually, startBrowser, startServer } from "./rig";

const account = "accounts/any";
const jobs = `${account}/logpush/jobs`;
const transformers = `${account}/logpush/transformers`;
const html = `<img src=x onerror=alert(1)><script>alert(2)</script><b id=injected>`;

const query = (cast: string) =>
  `SELECT mask_ip(ClientIP) AS network,\n  ${cast}(ClientRequestPath AS BIGINT) AS item\nFROM http_requests\nWHERE EdgeResponseStatus < 500`;
const record = (ClientRequestPath: string, EdgeResponseStatus = 200) => ({
  ClientIP: "203.0.113.7",
  ClientRequestPath,
  EdgeResponseStatus,
});

test("from an empty installation to a redacted object, and a held record redriven", async (t) => {
  const server = await startServer(t);
  const { page, follow, complaints, editor, button, see, choose, confirm, write } = await startBrowser(t, server.url);
  const preview = page.getByRole("list", { name: "Preview" });
  const lineage = page.getByRole("complementary", { name: "Lineage" });
  const ledger = (label: string) => page.getByRole("region", { name: "Ledger" }).locator(`dt:text-is("${label}") + dd`);

  await page.goto(server.url);
  await page.getByLabel("Token").fill(adminToken);
  await page.keyboard.press("Enter");

  // The command that the first page shows works as it is.
  const command = await page.locator("pre").innerText();
  await promisify(execFile)("sh", ["-c", command], { env: { PATH: process.env.PATH, DELIVER_TOKEN: adminToken } });
  await see("A record has arrived");

  await follow("Write a transformer");
  await choose("Recent traffic");
  await see('"203.0.113.7"', preview);
  await see(/\d+ raw/, lineage);

  await write("SELECT RayID,\n  '😀' AS face, ClientIPP FROM http_requests");
  await see(/line 2, column 16: .*ClientIP\b/);
  assert.equal(await editor.locator(".cm-lintRange-error").innerText(), "ClientIPP");
  assert.ok(await button("Save").isDisabled());

  await write("SELECT ");
  await page.keyboard.type("mask_i");
  await page.getByRole("option", { name: /^mask_ip/ }).click();
  await page.keyboard.type("ClientIPC");
  await page.getByRole("option", { name: /^ClientIPClass/ }).click();
  assert.equal(await editor.innerText(), "SELECT mask_ip(ClientIPClass");

  await write(query("CAST"));
  await see('"203.0.113.0"', preview);
  await see("1 protected", lineage);
  await choose("Pasted");
  await page
    .getByLabel("Records", { exact: true })
    .fill([record("1"), record("2", 503), record(html)].map((r) => JSON.stringify(r)).join("\n"));
  await see("Held 1");

  await page.reload();
  await see("Unsaved");
  await see(html, preview);
  assert.deepEqual(await preview.locator(".badge").allInnerTexts(), ["filtered", "held"]);

  await choose("Backtest");
  await button("Run backtest").click();
  await see("No tagged value came out unchanged");

  await editor.press("ControlOrMeta+s");
  await page.getByLabel("Name").fill(html);
  await confirm("Save as version 1");
  await see("Version 1", page.getByRole("main"));

  await follow("Jobs", page.getByRole("navigation"));
  await button("Create your first job").click();
  await page.getByLabel("Name").fill(html);
  await page.getByLabel("ip", { exact: true }).check();
  await page.getByLabel("Upload interval").fill("1");
  await page.getByLabel("Folder").fill(`${server.out}-elsewhere`);
  await button("Create job").click();
  await see(/file.root/, page.getByRole("alert"));
  assert.deepEqual(await server.call("GET", jobs), []);
  await page.getByLabel("Folder").fill(`${server.out}/{DATE}`);
  await button("Create job").click();
  await see("Waiting for records");

  await server.push(record("7"), record("8", 503), record(html));
  await eventually("the ledger", async () => (await ledger("Read").innerText()) === "3");
  assert.deepEqual(server.rows(), ['{"network":"203.0.113.0","item":7}']);
  await see("Delivered 1", page.getByRole("figure", { name: "Records" }));
  await see(/\d m?s$/, page.getByRole("figure", { name: "Lag" }));
  await choose("Receipts");
  await see(/\.log\.gz$/);

  await choose("Held records");
  await button("Show records").click();
  await see(html, page.locator(".examples"));
  assert.equal(await page.getByRole("heading", { level: 1 }).innerText(), html);
  assert.equal(await page.locator("main img, main script, #injected").count(), 0);

  await button("Open in Studio").click();
  await see("Held 1");
  await write(query("TRY_CAST"));
  await see("Passed 1");
  await button("Save").click();
  await confirm("Save as version 2");
  await follow("Back to the held records");
  await button("Redrive all").click();
  await see("Nothing is held");
  await eventually("the ledger", async () => (await ledger("Delivered").innerText()) === "2");
  assert.deepEqual(server.rows(), ['{"network":"203.0.113.0","item":7}', '{"network":"203.0.113.0","item":null}']);

  assert.deepEqual(complaints, []);
  assert.ok(!server.log().includes(adminToken));
});

test("versions, attaching, and a zone's job", async (t) => {
  const server = await startServer(t);
  const { page, follow, complaints, editor, button, see, choose, confirm } = await startBrowser(t, server.url);
  await server.call("POST", transformers, { name: "items", code: query("CAST") });
  await server.call("PUT", `${transformers}/1`, { name: "items", code: query("TRY_CAST") });
  const job = "zones/shop/logpush/jobs/1";
  await server.call("POST", "zones/shop/logpush/jobs", {
    name: "shop",
    destination_conf: `file://${server.out}`,
    max_upload_records: 9,
  });
  await server.call("POST", jobs, { name: "lookups", dataset: "dns_logs", destination_conf: `file://${server.out}` });

  await page.goto(`${server.url}/#token=${adminToken}`);
  await follow("shop");
  assert.ok(!page.url().includes(adminToken));
  await button("Enable").click();
  await see("Running");
  await choose("Settings");
  await page.getByLabel("Upload interval").fill("1");
  const movedMeanwhile = `file://${server.out}/moved`;
  await server.call("PUT", job, { destination_conf: movedMeanwhile });
  await see(/\/moved$/);
  await button("Save changes").click();
  await see("The job is saved");
  const { max_upload_records, max_upload_interval_seconds, enabled, destination_conf } = await server.call("GET", job);
  assert.deepEqual([max_upload_records, max_upload_interval_seconds, enabled, destination_conf], [9, 1, true, movedMeanwhile]);

  await follow("Studio");
  await follow("items");
  await choose("Versions");
  await see(/^\s*CAST/, page.locator(".cm-deletedChunk"));
  await button("Roll back to version 1").click();
  await confirm("Roll back");
  await eventually("the old SQL", async () => !(await editor.innerText()).includes("TRY_CAST"));
  await button("Rename").click();
  await page.getByLabel("Name", { exact: true }).fill("renamed");
  await confirm("Rename");
  const { name, version } = await server.call("GET", `${transformers}/1`);
  assert.deepEqual([name, version], ["renamed", 3]);

  await choose("Jobs");
  for (const [action, transformer] of [
    ["Attach", 1],
    ["Detach", null],
  ] as const) {
    await button(action).click(); // one button only: the other job's dataset does not fit
    await confirm(action);
    assert.equal((await server.call("GET", job)).transformer_id, transformer);
  }
  await button("Delete").click();
  await confirm("Delete transformer");
  await see("No transformers yet");
  assert.deepEqual(complaints, []);
});

test("a replay is counted before it starts, and held records can be deleted", async (t) => {
  const server = await startServer(t);
  const { page, follow, complaints, button, see, choose, confirm } = await startBrowser(t, server.url);
  await server.push(record("earlier"));
  await server.call("POST", jobs, { destination_conf: `file://${server.out}`, max_upload_interval_seconds: 1, enabled: true });
  await server.push({ unknown: true });

  await page.goto(`${server.url}/#token=${adminToken}`);
  await follow("1 held");
  await button("Delete all").click();
  await confirm("Delete records");
  await see("1 held deleted");

  await button("Replay").click();
  await button("Count records").click();
  await see("The range has 2 records");
  assert.deepEqual(await server.call("GET", `${jobs}/1/runs`), []);
  await confirm("Start replay");
  await see("Done");
  assert.deepEqual(server.rows(), [JSON.stringify(record("earlier"))]);
  await choose("Health");
  await button("Disable").click();
  await see("Disabled");
  assert.deepEqual(complaints, []);
});

test("every recipe opens with a working preview", async (t) => {
  const server = await startServer(t);
  const { page, follow, complaints, see, confirm } = await startBrowser(t, server.url);
  const recipes: { title: string; spec: string }[] = await server.call("GET", `${account}/logpush/recipes`);
  assert.ok(recipes.length > 0);
  await page.goto(`${server.url}/#token=${adminToken}`);
  for (const { title, spec } of recipes) {
    await follow("Studio");
    await page.getByRole("button", { name: title }).click();
    if (spec) await confirm("Add dataset");
    await see(/^Passed [1-9]/);
  }
  assert.deepEqual(complaints, []);
});

test("a reader sees no record and can change nothing, and a revoked token is signed out", async (t) => {
  const server = await startServer(t);
  const { page, follow, complaints, button, see, write } = await startBrowser(t, server.url);
  const reader = await server.call("POST", `${account}/tokens`, { name: "viewer", role: "read" });
  await server.call("POST", jobs, { destination_conf: `file://${server.out}`, max_upload_interval_seconds: 1, enabled: true });
  await server.push({ unknown: true });

  await page.goto(`${server.url}/#token=${reader.value}`);
  await see("Read only");
  await follow("1 held");
  for (const name of ["Show records", "Open in Studio", "Redrive all", "Delete all", "Disable", "Replay", "Delete"]) {
    assert.ok(await button(name).isDisabled(), name);
  }
  await page.goto(`${server.url}/#/studio/new`);
  await write(query("CAST"));
  await see("1 protected");
  await see("The preview needs an admin's token");
  assert.ok(await button("Save").isDisabled());
  assert.deepEqual(complaints, []);

  await server.call("DELETE", `${account}/tokens/${reader.id}`);
  await follow("Jobs", page.getByRole("navigation"));
  await page.getByLabel("Token").fill(reader.value);
  await page.keyboard.press("Enter");
  await see("The server does not know that token");
});

test("a long job list comes in pages, and says when the server is gone", async (t) => {
  const server = await startServer(t);
  const { page, button, see } = await startBrowser(t, server.url);
  const declared = Array.from({ length: 120 }, (_, i) => ({ name: `job-${i}`, destination_conf: `file://${server.out}/${i}` }));
  await server.call("POST", `${account}/apply`, { jobs: declared });
  await page.goto(`${server.url}/#token=${adminToken}`);
  await button("Next").click();
  await see("51–100 of 120");
  await page.getByLabel("Search jobs").fill("job-119");
  await eventually("one row", async () => (await page.locator("tbody tr").count()) === 1);
  await server.stop();
  await see("The server cannot be reached");
  await see("job-119");
});

test("the server takes what the form writes for each kind of destination", async (t) => {
  const server = await startServer(t);
  const awkward = "a+b&c=d#e%f";
  const examples: Record<string, string> = {
    region: "eu-west-1",
    endpoint: "storage.example.com",
    "account-id": "0123456789abcdef0123456789abcdef",
    credentials: "",
  };
  const kinds = Object.entries(destinationKinds) as [Destination["kind"], DestinationKind][];
  for (const [kind, { address, parameters }] of kinds) {
    const values = Object.fromEntries(parameters.map(({ name }) => [name, examples[name] ?? awkward]));
    const destination_conf = destinationConf({ kind, address: kind === "file" ? server.out : address[1], values });
    // A job that is not enabled contacts nothing.
    const job = await server.call("POST", jobs, { destination_conf, enabled: false });
    const sent = new URL(destination_conf).searchParams;
    for (const { name, prefix = "", secret } of parameters.filter(({ name }) => values[name])) {
      assert.equal(sent.get(name), prefix + values[name]);
      if (secret) assert.equal(new URL(job.destination_conf).searchParams.get(name), "REDACTED");
    }
  }
});
