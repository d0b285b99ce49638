// The listening experiment on the page "Be a participant". `tools/take_part.py` writes its data.
(() => {
  const { streams, types: probeTypes } = window.wordcuesTakePart;
  const LABEL_BY_TYPE = { word: "Words", rule: "Rule words", class: "Class words" };
  const TARGET_TYPES = Object.keys(LABEL_BY_TYPE);
  const TRIALS_PER_TYPE = 4;
  const PROBE_INTERVAL_MS = 400;
  const HUMAN_RESULTS = {
    continuous: { word: "prefer them", rule: "no preference", class: "no preference" },
    gapped: { word: "not reported", rule: "prefer them", class: "prefer them" },
  };
  const player = createElement("audio", { preload: "none" });
  const view = createElement("div");

  function createElement(tag, properties = {}, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  function createButton(text, onclick) {
    return createElement("button", { type: "button", onclick }, text);
  }

  function createParagraph(text) {
    return createElement("p", {}, text);
  }

  /** Return a table row with `heading`, and a `cellTag` with `formatCell(type)` for each type. */
  function createRow(cellTag, heading, formatCell) {
    const cells = TARGET_TYPES.map((type) => createElement(cellTag, {}, formatCell(type)));
    return createElement("tr", {}, createElement("th", {}, heading), ...cells);
  }

  /** Replace the view's content with `children`, and focus `focusedElement` if there is one. */
  function updateView(children, focusedElement = null) {
    view.replaceChildren(...children);
    focusedElement?.focus({ preventScroll: true });
  }

  function playSound(name, onEnded) {
    player.src = `../take-part/${name}.mp3`;
    player.onended = onEnded;
    player.play().catch(() => {}); // rejected when a later call replaces the source
  }

  /** Return a copy of `items` in random order. */
  function shuffleItems(items) {
    const entries = items.map((item) => ({ item, sortKey: Math.random() }));
    entries.sort((first, second) => first.sortKey - second.sortKey);
    return entries.map((entry) => entry.item);
  }

  /** Return the indices of the probes of `type`, in random order. */
  function drawProbes(type) {
    return shuffleItems([...probeTypes.keys()].filter((index) => probeTypes[index] === type));
  }

  /** Return shuffled trials. Each pairs a target with a part-word; half have the target first. */
  function drawTrials() {
    const foils = drawProbes("part-word");
    const trials = [];
    for (const type of TARGET_TYPES) {
      for (const [index, target] of drawProbes(type).slice(0, TRIALS_PER_TYPE).entries()) {
        const foil = foils.pop();
        const probes = index % 2 === 1 ? [target, foil] : [foil, target];
        trials.push({ type, target, probes });
      }
    }
    return shuffleItems(trials);
  }

  function startFamiliarization() {
    const streamIndex = Math.floor(Math.random() * streams.length);
    const progress = createElement("progress", { value: 0, max: 1, ariaLabel: "Time listened" });
    const pauseButton = createButton("Pause", () => {
      if (player.paused) {
        pauseButton.textContent = "Pause";
        player.play();
      } else {
        pauseButton.textContent = "Go on";
        player.pause();
      }
    });
    player.ontimeupdate = () => {
      progress.value = player.currentTime / player.duration || 0; // NaN until the sound has loaded
    };
    const instruction = createParagraph("Listen. The sound fades in.");
    updateView([instruction, progress, pauseButton], pauseButton);
    playSound(`stream-${streamIndex}`, () => showTestIntroduction(streams[streamIndex]));
  }

  function showTestIntroduction(stream) {
    const instruction = createParagraph("That was the language. Now come the pairs.");
    const startButton = createButton("Start the test", () => runTrial(stream, drawTrials(), []));
    updateView([instruction, startButton], startButton);
  }

  /** Run the first of `trials` that has no entry in `answers`, or else show the results. */
  function runTrial(stream, trials, answers) {
    if (answers.length === trials.length) {
      showResults(stream, answers);
      return;
    }
    const { type, target, probes } = trials[answers.length];
    const choiceButtons = ["The first", "The second"].map((text, index) =>
      createButton(text, () => {
        runTrial(stream, trials, [...answers, { type, choseTarget: probes[index] === target }]);
      }),
    );
    const replayButton = createButton("Hear them again", playPair);

    function playPair() {
      playSound(`probe-${probes[0]}`, () => {
        player.onended = null;
        setTimeout(playSecondProbe, PROBE_INTERVAL_MS);
      });
    }

    function playSecondProbe() {
      const isCurrentTrial = replayButton.isConnected;
      if (isCurrentTrial) playSound(`probe-${probes[1]}`, enableChoices);
    }

    function enableChoices() {
      for (const button of choiceButtons) button.disabled = false;
      choiceButtons[0].focus({ preventScroll: true });
    }

    for (const button of choiceButtons) button.disabled = true;
    const question = `Pair ${answers.length + 1} of ${trials.length}: which is more like a word?`;
    updateView([createParagraph(question), ...choiceButtons, replayButton], replayButton);
    playPair();
  }

  /** Return the percentage and the count of `answers` of `type` that chose the target. */
  function formatScore(answers, type) {
    const count = answers.filter((answer) => answer.type === type && answer.choseTarget).length;
    return `${(100 * count) / TRIALS_PER_TYPE}% (${count} of ${TRIALS_PER_TYPE})`;
  }

  function showResults(stream, answers) {
    player.pause();
    const condition = stream.gapped ? "gapped" : "continuous";
    const headerRow = createRow("th", "Who", (type) => LABEL_BY_TYPE[type]);
    const bodyRows = [
      createRow("td", "You", (type) => formatScore(answers, type)),
      createRow("td", "People, as published", (type) => HUMAN_RESULTS[condition][type]),
    ];
    for (const [learner, scores] of Object.entries(stream.scores)) {
      bodyRows.push(createRow("td", learner, (type) => `${scores[type]}%`));
    }
    const table = createElement(
      "table",
      { className: "table" },
      createElement("thead", {}, headerRow),
      createElement("tbody", {}, ...bodyRows),
    );
    const summary = createElement(
      "p",
      { tabIndex: -1 },
      createElement("strong", {}, `You heard the ${condition} stream. `),
      "The table says how often each kind of item was chosen over a part-word.",
    );
    updateView([summary, table, createButton("Start again", startFamiliarization)], summary);
    window.wordcuesFitTables();
  }

  player.onerror = () => view.append(createParagraph("This browser could not play the sound."));
  document.getElementById("take-part").replaceChildren(player, view);
  updateView([createButton("Start listening", startFamiliarization)]);
})();
