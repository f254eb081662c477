import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import { chromium, type Locator } from "playwright-core";

export const adminToken = "admin-token-of-the-tests";

/** How long to wait for anything that should happen. It allows for a busy machine. */
const patience = 60_000;

export async function eventually(what: string, condition: () => unknown) {
  for (const deadline = Date.now() + patience; !(await condition()); await sleep(50)) {
    assert.ok(Date.now() < deadline, `timed out waiting for ${what}`);
  }
}

/** Runs the built program on loopback, with an empty data folder, until the test ends. */
export async function startServer(t: TestContext) {
  const folder = mkdtempSync(join(tmpdir(), "deliver-studio-"));
  const out = join(folder, "out");
  const flags = ["--data", join(folder, "data"), "--file-root", out, "--listen", "127.0.0.1:0", "--log-level", "debug"];
  const server = spawn(process.env.DELIVER_TEST_PROGRAM ?? "../bin/deliver", ["serve", ...flags], {
    env: { DELIVER_TOKEN: adminToken, AWS_EC2_METADATA_DISABLED: "true" },
  });
  let log = "";
  server.stderr.on("data", (text) => {
    log += text;
  });
  const exited = once(server, "exit");
  const stop = () => {
    server.kill();
    return exited;
  };
  t.after(async () => {
    await stop();
    rmSync(folder, { recursive: true });
  });
  const listening = /msg=listening url=(\S+)/;
  await eventually("the server", () => listening.test(log) || server.exitCode !== null);
  const url = listening.exec(log)?.[1] ?? assert.fail(log);

  async function send(method: string, path: string, body?: string) {
    const reply = await fetch(url + path, { method, body, headers: { Authorization: `Bearer ${adminToken}` } });
    const text = await reply.text();
    assert.equal(reply.status, 200, text);
    return JSON.parse(text);
  }
  return {
    url,
    out,
    stop,
    log: () => log,
    push: (...records: object[]) => send("POST", "/ingest/http_requests", records.map((r) => JSON.stringify(r)).join("\n")),
    call: async (method: string, path: string, body?: object) =>
      (await send(method, `/client/v4/${path}`, JSON.stringify(body))).result,
    /** The rows of every delivered object. */
    rows: () =>
      readdirSync(out, { recursive: true, encoding: "utf8" })
        .filter((name) => name.endsWith(".log.gz"))
        .flatMap((name) =>
          gunzipSync(readFileSync(join(out, name)))
            .toString()
            .trimEnd()
            .split("\n"),
        )
        .sort(),
  };
}

function findChromium(): string {
  try {
    return execFileSync("sh", ["-c", "command -v chromium || command -v chromium-browser"], { encoding: "utf8" }).trim();
  } catch {
    assert.fail("this test needs chromium on PATH");
  }
}

/** Opens a page. Its complaints are every console error and warning, dialog and request to another origin. */
export async function startBrowser(t: TestContext, origin: string) {
  const browser = await chromium.launch({ executablePath: findChromium(), args: ["--disable-gpu", "--disable-quic"] });
  t.after(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1366, height: 768 } });
  page.setDefaultTimeout(patience);
  const complaints: string[] = [];
  page.on("console", (message) => {
    if (["error", "warning"].includes(message.type())) complaints.push(`${message.text()} ${message.location().url}`);
  });
  page.on("pageerror", (error) => complaints.push(String(error.stack)));
  page.on("dialog", (dialog) => complaints.push(`dialog: ${dialog.message()}`));
  page.on("request", (request) => {
    if (!request.url().startsWith(`${origin}/`) || request.url().split("#")[0]?.includes(adminToken))
      complaints.push(request.url());
  });

  const button = (name: string, within: Locator = page.locator("body")) => within.getByRole("button", { name, exact: true });
  const editor = page.getByRole("textbox", { name: "SQL" });
  return {
    page,
    complaints,
    editor,
    button,
    see: (text: string | RegExp, within: Locator = page.locator("body")) => within.getByText(text).first().waitFor(),
    choose: (name: string | RegExp) => page.getByRole("radio", { name }).click(),
    /** A click returns before the hashchange that it queues, so the old page's buttons could still be matched. */
    async follow(name: string, within: Locator = page.locator("body")) {
      await within.getByRole("link", { name }).click();
      await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))));
    },
    async confirm(name: string) {
      await button(name, page.getByRole("dialog")).click();
      await page.getByRole("dialog").waitFor({ state: "detached" });
    },
    async write(sql: string) {
      await editor.press("ControlOrMeta+a");
      await page.keyboard.insertText(sql);
    },
  };
}
