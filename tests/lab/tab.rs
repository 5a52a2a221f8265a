//! One tab of Chromium, driven by its DevTools protocol over a pipe. It can reach only 127.0.0.1.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Stdio};
use std::time::Duration;

use base64::Engine;
use serde_json::{Value, json};

use crate::common::Sandbox;

const START: &str = "[ $(id -u) != 0 ] || as_root=--no-sandbox
    exec chromium --headless $as_root --disable-gpu --disable-quic --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync --no-proxy-server --hide-scrollbars \
        --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' --user-data-dir=$(mktemp -d -p .) \
        --remote-debugging-pipe 3<&0 4>&1 </dev/null &>/dev/null";

pub struct Tab {
    browser: Child,
    messages: BufReader<ChildStdout>,
    session: Option<Value>,
    /// Exceptions of scripts, and what the content security policy refused.
    complaints: Vec<Value>,
}

impl Tab {
    pub fn new(lab: &Sandbox) -> Self {
        let mut browser = lab.command("bash", "-c").arg(START).stdin(Stdio::piped()).spawn().unwrap();
        let messages = BufReader::new(browser.stdout.take().unwrap());
        let mut tab = Self { browser, messages, session: None, complaints: Vec::new() };
        let target = tab.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attached = tab.call("Target.attachToTarget", json!({ "targetId": target["targetId"], "flatten": true }));
        tab.session = Some(attached["sessionId"].clone());
        tab.call("Runtime.enable", json!({}));
        tab.call("Log.enable", json!({}));
        tab.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        tab.resize(1000, 700);
        tab
    }

    fn try_call(&mut self, method: &str, parameters: Value) -> Value {
        let mut call = json!({ "id": 1, "method": method, "params": parameters });
        if let Some(session) = &self.session {
            call["sessionId"] = session.clone();
        }
        self.browser.stdin.as_mut().unwrap().write_all(format!("{call}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.messages.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "Chromium has ended");
            let message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == 1 {
                return message;
            }
            if message["method"] == "Runtime.exceptionThrown" || message["params"]["entry"]["source"] == "security" {
                self.complaints.push(message);
            }
        }
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, parameters: Value) -> Value {
        let mut reply = self.try_call(method, parameters);
        assert!(reply["error"].is_null() && reply["result"]["exceptionDetails"].is_null(), "{method}: {reply}");
        reply["result"].take()
    }

    #[track_caller]
    pub fn evaluate(&mut self, script: &str) -> Value {
        let parameters = json!({ "expression": script, "returnByValue": true, "awaitPromise": true });
        self.call("Runtime.evaluate", parameters)["result"]["value"].take()
    }

    #[track_caller]
    pub fn wait_until(&mut self, condition: &str) {
        let expression = format!("document.readyState == 'complete' && Boolean({condition})");
        for _ in 0..600 {
            // It fails while one page gives way to the next.
            if self.try_call("Runtime.evaluate", json!({ "expression": expression }))["result"]["result"]["value"]
                == true
            {
                return;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        panic!("never {condition}: {} {:?}", self.text("body"), self.complaints);
    }

    /// Does something, and waits for the page that it leads to.
    #[track_caller]
    pub fn leave_by(&mut self, action: impl FnOnce(&mut Self)) {
        self.evaluate("document.body.dataset.left = 1");
        action(self);
        self.wait_until("!document.body.dataset.left");
    }

    #[track_caller]
    pub fn open(&mut self, url: &str) {
        self.leave_by(|tab| drop(tab.call("Page.navigate", json!({ "url": url }))));
    }

    /// What a person can see of it.
    #[track_caller]
    pub fn text(&mut self, selector: &str) -> String {
        self.evaluate(&format!("document.querySelector({selector:?}).innerText")).as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn shows(&mut self, selector: &str, expected: &str) {
        let text = self.text(selector);
        assert!(text.contains(expected), "{expected} is not in {text}");
    }

    /// With the mouse, on the first such element that has this text.
    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) {
        let middle = self.evaluate(&format!(
            "{{ const found = [...document.querySelectorAll({selector:?})].find(one => one.innerText.includes({text:?}));
                found.scrollIntoView({{ block: 'center' }});
                const box = found.getBoundingClientRect(); [box.x + box.width / 2, box.y + box.height / 2] }}"
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": middle[0], "y": middle[1], "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    #[track_caller]
    pub fn type_in(&mut self, selector: &str, text: &str) {
        self.evaluate(&format!(
            "{{ const field = document.querySelector({selector:?}); field.focus(); field.select() }}"
        ));
        self.call("Input.insertText", json!({ "text": text }));
    }

    pub fn press_enter(&mut self, with_control: bool) {
        let modifiers = if with_control { 2 } else { 0 };
        let key = json!({ "type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13, "modifiers": modifiers });
        self.call("Input.dispatchKeyEvent", key);
    }

    pub fn choose_files(&mut self, files: &[PathBuf]) {
        let input = self.call("Runtime.evaluate", json!({ "expression": "document.querySelector('[type=file]')" }));
        self.call("DOM.setFileInputFiles", json!({ "files": files, "objectId": input["result"]["objectId"] }));
    }

    pub fn drop_files(&mut self, files: &[PathBuf]) {
        let data = json!({ "items": [], "files": files, "dragOperationsMask": 1 });
        for kind in ["dragEnter", "dragOver", "drop"] {
            self.call("Input.dispatchDragEvent", json!({ "type": kind, "x": 300, "y": 200, "data": data }));
        }
    }

    fn resize(&mut self, width: u32, height: u32) {
        let metrics = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// The page fits a phone and has raised no complaint. If `SCREENSHOTS` names a folder, its pictures go there.
    #[track_caller]
    pub fn check_view(&mut self, name: &str) {
        for (device, width) in [("phone", 360), ("desktop", 1000)] {
            self.resize(width, 700);
            assert_eq!(self.evaluate("document.documentElement.scrollWidth"), width, "{name} is too wide");
            let Some(folder) = std::env::var_os("SCREENSHOTS") else { continue };
            for scheme in ["dark", "light"] {
                let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
                self.call("Emulation.setEmulatedMedia", json!({ "features": features }));
                let picture = self.call("Page.captureScreenshot", json!({ "captureBeyondViewport": true }));
                let bytes =
                    base64::engine::general_purpose::STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
                std::fs::write(PathBuf::from(&folder).join(format!("{name}-{device}-{scheme}.png")), bytes).unwrap();
            }
        }
        assert!(self.complaints.is_empty(), "{:?}", self.complaints);
    }
}

impl Drop for Tab {
    /// Chromium ends when its pipe is closed.
    fn drop(&mut self) {
        drop(self.browser.stdin.take());
        let _ = std::io::copy(&mut self.messages, &mut std::io::sink());
        let _ = self.browser.wait();
    }
}
