package org.micbench.recorder;

import android.content.Context;
import android.graphics.Color;
import android.view.Gravity;
import android.widget.Button;
import android.widget.LinearLayout;
import android.widget.ProgressBar;
import android.widget.TextView;
import java.util.Locale;

/** The whole screen: red during a take, amber while the microphone is open between takes, and else grey. */
final class Banner extends LinearLayout {
    private static final int RED = 0xFFB3001B, AMBER = 0xFF7A4A00, GREY = 0xFF1C1F24;
    private static final int LEVEL_RANGE_DB = 80;

    private final TextView title, detail;
    private final ProgressBar level;
    private final Button button;

    Banner(Context context, OnClickListener onButton) {
        super(context);
        setOrientation(VERTICAL);
        setGravity(Gravity.CENTER);
        int margin = Math.round(24 * getResources().getDisplayMetrics().density);
        setPadding(margin, margin, margin, margin);
        title = addText(44);
        detail = addText(20);
        level = new ProgressBar(context, null, android.R.attr.progressBarStyleHorizontal);
        level.setMax(LEVEL_RANGE_DB);
        addView(level, LayoutParams.MATCH_PARENT, 3 * margin);
        button = new Button(context);
        button.setOnClickListener(onButton);
        addView(button, LayoutParams.MATCH_PARENT, 3 * margin);
    }

    void showRecording(long seconds, float peak) {
        show(RED, "RECORDING", String.format(Locale.ROOT, "%d:%02d", seconds / 60, seconds % 60), "Stop", peak);
    }

    void showMicrophoneOn(float peak) {
        show(AMBER, "Mic is on", "The bench may start recording at any time", "Stop", peak);
    }

    void showIdle(String why, boolean stopped) {
        show(GREY, "Not recording", why, stopped ? "Allow recording" : "Stop", 0);
    }

    private void show(int colour, String titleText, String detailText, String buttonText, float peak) {
        setBackgroundColor(colour);
        title.setText(titleText);
        detail.setText(detailText);
        button.setText(buttonText);
        level.setProgress((int) Math.max(LEVEL_RANGE_DB + 20 * Math.log10(peak), 0));
    }

    private TextView addText(int sizeSp) {
        TextView text = new TextView(getContext());
        text.setTextSize(sizeSp);
        text.setTextColor(Color.WHITE);
        text.setGravity(Gravity.CENTER);
        addView(text);
        return text;
    }
}
