// Figures and the bridge's own terms, as a person reads them.

export const SOURCES = {
  engine: "Engine",
  cache: "Cache",
  pinned: "Stored prompt",
  fallback: "Fallback voice",
};

export const count = (number) => number.toLocaleString();

export const timeOfDay = (unixS) => new Date(unixS * 1000).toLocaleTimeString();

export function moment(unixS) {
  const date = new Date(unixS * 1000);
  const today = date.toDateString() === new Date().toDateString();
  const day = today ? {} : { month: "short", day: "numeric" };
  return date.toLocaleString([], { ...day, hour: "numeric", minute: "2-digit" });
}

export function delay(seconds) {
  if (seconds < 0.001) return "< 1 ms";
  return seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${+seconds.toFixed(1)} s`;
}

export function length(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}
