import { useState } from "preact/hooks";
import { api } from "../api/calls";
import type { Job } from "../api/types";
import { bytes, count, dateTime } from "../lib/format";
import { live, useLoad } from "../lib/hooks";
import { Empty, Loaded, Table } from "../ui/states";

const limit = 25;

export function Receipts({ job }: { job: Job }) {
  // The id at which each earlier page ended.
  const [trail, setTrail] = useState<number[]>([]);
  const before = trail.at(-1);
  const receipts = useLoad(() => api.receipts(job, before ? { limit, before } : { limit }), [before], live);
  const last = receipts.data?.[limit - 1];
  return (
    <>
      <div class="card flush receipts">
        <Loaded from={receipts}>
          {(page) =>
            page.length === 0 ? (
              <Empty title={before ? "No older receipts" : "Nothing has been delivered"}>
                Each delivery leaves a receipt here.
              </Empty>
            ) : (
              <Table name="Receipts" head={["Delivered", "Run", ">Records", ">Rows", ">Size", "Object and SHA-256"]}>
                {page.map((receipt) => (
                  <tr key={receipt.id}>
                    <td>{dateTime(receipt.delivered_at)}</td>
                    <td>{receipt.kind}</td>
                    <td class="number">{count(receipt.records)}</td>
                    <td class="number">{count(receipt.rows)}</td>
                    <td class="number">{bytes(receipt.bytes)}</td>
                    <td>
                      {receipt.objects?.map(({ object, sha256 }) => (
                        <div key={object ?? sha256}>
                          <code>{object}</code>
                          <small class="clip">{sha256}</small>
                        </div>
                      ))}
                    </td>
                  </tr>
                ))}
              </Table>
            )
          }
        </Loaded>
      </div>
      {(before || last) && (
        <nav class="pager" aria-label="Pages">
          <button type="button" disabled={!before} onClick={() => setTrail(trail.slice(0, -1))}>
            Newer
          </button>
          <button type="button" disabled={!last} onClick={() => last && setTrail([...trail, last.id])}>
            Older
          </button>
        </nav>
      )}
    </>
  );
}
