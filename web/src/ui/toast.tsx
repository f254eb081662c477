import { useState } from "preact/hooks";
import type { Tone } from "./states";

interface Message {
  text: string;
  tone: Tone;
}

let show: (message: Message) => void = () => {};

export const toast = (text: string, tone: Tone = "good") => show({ text, tone });

/** Good news goes by itself. Errors and notes stay until they are dismissed, or newer ones crowd them out. */
export function Toaster() {
  const [messages, setMessages] = useState<Message[]>([]);
  const dismiss = (message: Message) => setMessages((all) => all.filter((other) => other !== message));
  show = (message) => {
    setMessages((all) => [...all.filter(({ text }) => text !== message.text), message].slice(-4));
    if (message.tone === "good") setTimeout(() => dismiss(message), 4000);
  };
  return (
    <div class="toaster stack" aria-live="polite">
      {messages.map((message) => (
        <div key={message.text} class={`banner ${message.tone}`}>
          <span>{message.text}</span>
          <button type="button" class="quiet" aria-label="Dismiss" onClick={() => dismiss(message)}>
            ×
          </button>
        </div>
      ))}
    </div>
  );
}
