"use strict";
// Keeps the page current: fetches it again, and swaps the parts that are marked data-live.
const period = 3000;
const filter = document.querySelector("input[name=q]");
const stale = document.getElementById("stale");
let timer, newest = 0, updated = new Date();

function swap(fresh) {
	document.title = fresh.title;
	const focused = document.activeElement.getAttribute("href");
	for (const part of document.querySelectorAll("[data-live]")) {
		const next = fresh.getElementById(part.id);
		if (part.innerHTML === next.innerHTML) continue;
		const scrolled = [...part.querySelectorAll(".notice, .sites")].map(box => box.scrollTop);
		const hadFocus = part.contains(document.activeElement);
		part.replaceChildren(...next.childNodes);
		part.querySelectorAll(".notice, .sites").forEach((box, i) => { if (scrolled[i]) box.scrollTop = scrolled[i]; });
		if (hadFocus) [...part.querySelectorAll("a")].find(a => a.getAttribute("href") === focused)?.focus({preventScroll: true});
	}
}

function showNotice(problem) {
	stale.textContent = `${problem}. This is the status as of ${updated.toLocaleTimeString()}.`;
	stale.hidden = !problem;
	document.body.classList.toggle("stale", Boolean(problem));
}

// A swap would drop what someone has selected in order to copy it.
const selecting = () => document.activeElement !== filter && !getSelection().isCollapsed;

async function refresh() {
	clearTimeout(timer);
	const request = ++newest;
	let fresh, problem = "The daemon does not answer";
	try {
		// fetch refuses a URL with a password, as the address bar's may have.
		const response = await fetch(location.origin + location.pathname + location.search, {signal: AbortSignal.timeout(15000)});
		fresh = new DOMParser().parseFromString(await response.text(), "text/html");
		problem = fresh.getElementById("main")?.hasAttribute("data-live") ? "" : `The daemon answers with status ${response.status}`;
	} catch {
		// The problem is already set.
	}
	if (request !== newest) return;
	if (!problem && selecting()) {
		if (new Date() - updated > 10 * period) showNotice("Updates wait while text is selected");
	} else {
		if (!problem) {
			swap(fresh);
			updated = new Date();
		}
		showNotice(problem);
	}
	if (!document.hidden) timer = setTimeout(refresh, period);
}

filter?.addEventListener("input", () => {
	const query = new URLSearchParams(location.search);
	if (filter.value) query.set("q", filter.value);
	else query.delete("q");
	history.replaceState(null, "", "?" + query);
	clearTimeout(timer);
	timer = setTimeout(refresh, 120);
});
document.addEventListener("keydown", event => {
	if (event.key !== "/" || !filter || event.target === filter) return;
	event.preventDefault();
	filter.focus();
});
document.addEventListener("visibilitychange", refresh);
timer = setTimeout(refresh, period);
