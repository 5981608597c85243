//! Plays tones with kira, and knows nothing of the ECS. Without the feature `sound`, kira's default back end is a mock,
//! which makes no sound.

use std::f32::consts::TAU;

use kira::sound::static_sound::{StaticSoundData, StaticSoundSettings};
use kira::{AudioManager, AudioManagerSettings, DefaultBackend, Frame};
use serde::{Deserialize, Serialize};

const SAMPLE_RATE: u32 = 22_050;
const MAX_SECONDS: f32 = 10.0;

/// A note that slides from one pitch to another, in hertz, as it dies away.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tone {
    from: f32,
    to: f32,
    seconds: f32,
}

pub struct Speaker {
    output: Option<AudioManager>,
    played: u64,
}

impl Speaker {
    /// Opens the sound device. If there is none, this prints a message and the speaker stays
    /// silent.
    pub fn new() -> Self {
        let output = AudioManager::<DefaultBackend>::new(AudioManagerSettings::default())
            .inspect_err(|why| eprintln!("There is no sound: {why:?}."));
        Self { output: output.ok(), played: 0 }
    }

    /// Plays a tone, unless too many are sounding already.
    pub fn play(&mut self, tone: Tone) {
        let Some(output) = &mut self.output else { return };
        let (length, mut phase) = (tone.seconds.min(MAX_SECONDS) * SAMPLE_RATE as f32, 0.0_f32);
        let frames = (0..length as u32).map(|frame| {
            let done = frame as f32 / length;
            phase += (tone.from + (tone.to - tone.from) * done) / SAMPLE_RATE as f32;
            Frame::from_mono((3.0 * (phase * TAU).sin()).tanh() * 0.1 * (1.0 - done))
        });
        let sound = StaticSoundData {
            sample_rate: SAMPLE_RATE,
            frames: frames.collect(),
            settings: StaticSoundSettings::default(),
            slice: None,
        };
        self.played += u64::from(output.play(sound).is_ok());
    }

    /// Advances the mock back end, which has no thread of its own, by a sixtieth of a second.
    pub fn advance(&mut self) {
        #[cfg(not(feature = "sound"))]
        if let Some(mock) = self.output.as_mut().map(AudioManager::backend_mut) {
            // The mock mixes 128 audio frames in each call.
            mock.set_sample_rate(128 * 60);
            mock.on_start_processing();
            mock.process();
        }
    }

    pub fn played(&self) -> u64 {
        self.played
    }
}
