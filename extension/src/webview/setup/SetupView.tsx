// The first-run screen, which also adds Profiles later.
import { useState } from "react";
import type { Preset, ProfileCatalog } from "../../protocol.generated";
import { act } from "../bridge";
import { Button } from "../ui/Button";
import { FileLink, Problems } from "../ui/Problems";
import { MissingKey } from "./MissingKey";

function ProfileForm({ preset }: { preset: Preset }) {
  const [model, setModel] = useState(preset.model);
  const [baseUrl, setBaseUrl] = useState(preset.baseUrl ?? "");
  const connect = (event: { preventDefault(): void }) => {
    event.preventDefault();
    void act("addProfile", {
      ...preset,
      model: model.trim(),
      baseUrl: baseUrl.trim() || undefined,
    });
  };
  return (
    <form onSubmit={connect}>
      <label className="field">
        Model
        <input required value={model} onChange={(event) => setModel(event.target.value)} />
      </label>
      <label className="field">
        Base URL
        <input
          type="url"
          placeholder="The provider's own"
          value={baseUrl}
          onChange={(event) => setBaseUrl(event.target.value)}
        />
      </label>
      <Button look="primary" type="submit">
        {preset.needsKey ? "Enter API key" : "Connect"}
      </Button>
    </form>
  );
}

export function SetupView({ catalog, keepAlive }: { catalog: ProfileCatalog; keepAlive: boolean }) {
  const { presets, profiles, problems, path } = catalog;
  const [picked, setPicked] = useState<string>();
  const preset = presets.find(({ name }) => name === picked) ?? presets[0];
  return (
    <div className="page setup">
      <h2>Connect a model</h2>
      <p className="muted">
        Thermos is a coding agent that keeps your provider's prompt cache warm, so that you pay less
        for the same work.
      </p>
      <Problems problems={problems} />
      {profiles.map(({ name, needsKey }) => needsKey && <MissingKey key={name} profile={name} />)}
      <label className="field">
        Provider
        <select value={preset?.name} onChange={(event) => setPicked(event.target.value)}>
          {presets.map(({ name, label }) => (
            <option key={name} value={name}>
              {label}
            </option>
          ))}
        </select>
      </label>
      {preset && <ProfileForm key={preset.name} preset={preset} />}
      {profiles.length > 0 && (
        <p className="muted">
          Profiles are kept in <FileLink file="profiles.json" path={path} />.
        </p>
      )}
      <h3>Keep-alive</h3>
      <label className="row">
        <input
          type="checkbox"
          checked={keepAlive}
          aria-describedby="keep-alive-note"
          onChange={() => act("setKeepAlive", !keepAlive)}
        />
        Keep the cache warm while I think
      </label>
      <p className="muted" id="keep-alive-note">
        Keep-alive pings spend a little of your money to avoid dearer cache misses. Each one is
        listed in the Cache view.
      </p>
      <h3>No key yet?</h3>
      <p className="muted">Watch a simulated model fix a scratch project. It costs nothing.</p>
      <Button onClick={() => act("startDemo")}>Start the demo</Button>
    </div>
  );
}
